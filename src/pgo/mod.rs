//! The compiler's algorithms, on the model alone.

pub mod ambiguous;
pub mod cold;
pub mod counter_overlap;
pub mod hints;
pub mod layout;
pub mod overlap;
pub mod preinline;
pub mod undrift;
pub mod unwind;
