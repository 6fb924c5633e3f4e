//! The one rule for who is served, against a slow model of it, on seeded random pools.

mod grants;
mod model;
mod shares;
mod site;
