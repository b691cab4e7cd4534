//! Tests of the real program through real clients. They are one program, as each takes long to link.

mod routing;
