//! The measures `peak`, `live` and `temporary`, in every command.
