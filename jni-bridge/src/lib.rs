//! The native half of Keyway's JDBC driver: one JNI function, which takes a request and gives a reply.
//!
//! Both are bytes in arrays that Java owns and reuses, so a small query crosses once and no string or object
//! is made here. [`call`] has their layouts.

mod call;
mod handles;
mod reply;
mod session;

use jni::EnvUnowned;
use jni::errors::ThrowRuntimeExAndDefault;
use jni::objects::{JByteArray, JClass};
use jni::sys::{jbyte, jint, jlong};

/// Answers the first `length` bytes of `request`. The reply is in `room`, of `capacity` bytes, if it fits there;
/// a new array with the reply is returned if not.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub extern "system" fn Java_keyway_jdbc_bridge_Bridge_call<'local>(
    mut env: EnvUnowned<'local>,
    _: JClass<'local>,
    session: jlong,
    request: JByteArray<'local>,
    length: jint,
    room: JByteArray<'local>,
    capacity: jint,
) -> JByteArray<'local> {
    let outcome = env.with_env(|env| -> jni::errors::Result<_> {
        let mut bytes = vec![0; length.max(0) as usize];
        request.get_region(env, 0, &mut bytes)?;
        let reply = reply::guarded(|reply| call::answer(session as u64, unsigned(&bytes), reply));

        let (head, batch) = reply.parts();
        let size = head.len() + batch.len();
        // With some slack, the next batch of the result fits too.
        let larger = (size > capacity.max(0) as usize).then(|| JByteArray::new(env, size + size / 8)).transpose()?;
        let target = larger.as_ref().unwrap_or(&room);
        target.set_region(env, 0, signed(head))?;
        if !batch.is_empty() {
            target.set_region(env, head.len() as jint, signed(batch))?;
        }
        Ok(larger.unwrap_or_default())
    });
    outcome.resolve::<ThrowRuntimeExAndDefault>()
}

#[allow(unsafe_code)]
fn signed(bytes: &[u8]) -> &[jbyte] {
    // SAFETY: the two types have one size and alignment, and every bit pattern is valid in both.
    unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) }
}

#[allow(unsafe_code)]
fn unsigned(bytes: &[jbyte]) -> &[u8] {
    // SAFETY: as in `signed`.
    unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) }
}
