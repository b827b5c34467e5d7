//! Warehouses of older schemas.
