//! Extended attributes. Those of a symbolic link are its own, not its target's.

use std::io;
use std::path::Path;

use rustix::fs::{XattrFlags, lgetxattr, lremovexattr, lsetxattr};

/// The most that Linux stores in one attribute.
const LONGEST: usize = 64 << 10;

/// The value, unless there is none or the file system has no attributes.
pub fn get(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut value = vec![0; LONGEST];
    let length = lgetxattr(path, name, &mut value[..]).ok()?;
    value.truncate(length);
    Some(value)
}

pub fn set(path: &Path, name: &str, value: &[u8]) -> io::Result<()> {
    Ok(lsetxattr(path, name, value, XattrFlags::empty())?)
}

pub fn remove(path: &Path, name: &str) -> io::Result<()> {
    Ok(lremovexattr(path, name)?)
}
