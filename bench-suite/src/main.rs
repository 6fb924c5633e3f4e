//! The `slotwheel` command.

fn main() {}
