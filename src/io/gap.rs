//! A place in a new file that a thread has been given in its turn, and fills while other threads fill theirs.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::os::FileWindow;

pub struct Gap {
    pub(super) file: Arc<File>,
    pub(super) offset: u64,
    pub(super) window: Option<Arc<FileWindow>>,
}

impl Gap {
    /// Takes as many `bytes` as the gap was made for. Where the window fails, writing succeeds or tells why not.
    pub fn fill(self, bytes: &[u8]) -> io::Result<()> {
        let is_written = self.window.is_some_and(|window| window.write(bytes, self.offset));
        if is_written { Ok(()) } else { self.file.write_all_at(bytes, self.offset) }
    }
}
