//! Gives DataFusion the meaning of PostgreSQL's SQL
