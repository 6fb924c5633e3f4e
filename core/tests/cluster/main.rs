//! The cluster, through its public API.

mod capacity;
mod choice;
mod constraints;
mod elastic;
mod fairness;
mod jobs;
mod maxima;
mod pack;
mod random;
mod site;
#[path = "../support/size.rs"]
mod size;
mod upheaval;
mod warm;
