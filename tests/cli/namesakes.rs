//! Symbols whose printed names agree.
