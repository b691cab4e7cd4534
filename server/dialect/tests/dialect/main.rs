//! The dialect on tables in memory.
