//! No input or output can be the warehouse.
