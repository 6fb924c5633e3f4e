//! Model checking for slotwheel.
