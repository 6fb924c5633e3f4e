//! Configuration, and the rules of the adaptive and batch schedulers.

mod values;
