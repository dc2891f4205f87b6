//! Histories of edits and faults, played against the simulator.

mod handover;
mod interruptions;
mod invariants;
mod platform;
mod play;
mod random;
mod software;
