//! Telling formats apart, and numbers and names in YAML.
