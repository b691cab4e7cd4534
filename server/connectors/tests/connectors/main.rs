//! Reads real files through the connectors.
