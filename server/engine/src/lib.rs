//! Plans, prunes, caches and runs queries
