/** The Java half of the bridge to the Rust client: requests, replies, sessions and the batches that they bring. */
package keyway.jdbc.bridge;
