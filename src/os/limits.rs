//! How much of the machine this process may use.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

static MOST_OPEN: LazyLock<usize> = LazyLock::new(|| limit(Resource::Nofile).unwrap_or(usize::MAX));
const SPARE_SHARE: usize = 8;
/// The address space that the program, its libraries and its first threads take, whatever the budget.
const FIXED_SPACE: usize = 48 << 20;
/// The address space to allow for a working thread. It takes a third of this, for its stack and its buffers.
const SPACE_OF_THREAD: usize = 48 << 20;

fn limit(resource: Resource) -> Option<usize> {
    getrlimit(resource).current.and_then(|limit| usize::try_from(limit).ok())
}

/// The bytes that `ulimit -v` and `ulimit -d` allow. Unlike other limits, these count memory that is never touched.
pub fn address_space() -> Option<usize> {
    [Resource::As, Resource::Data].into_iter().filter_map(limit).min()
}

/// The address space that is left for buffers and working threads.
fn free_space() -> usize {
    address_space().map_or(usize::MAX, |space| space.saturating_sub(FIXED_SPACE).max(8 << 20))
}

/// The processes and threads that `ulimit -u` allows to all of this user's programs together.
pub fn processes() -> usize {
    limit(Resource::Nproc).unwrap_or(usize::MAX)
}

/// Whether `size` more bytes could be allocated now.
pub fn has_room(size: usize) -> bool {
    address_space().is_none() || super::Mapping::new(size).is_some()
}

/// As many of the `wanted` threads as the address space has room for, and at least one.
pub fn threads(wanted: usize) -> usize {
    wanted.min(free_space() / SPACE_OF_THREAD).max(1)
}

/// As much of a `wanted` memory budget as the address space has room for. Buffers reserve more than they fill.
pub fn budget(wanted: usize) -> usize {
    wanted.min(free_space() / 4)
}

/// How many of the `wanted` threads to use where each keeps a table of all groups, or of the best records. One that
/// has no core would only add to what is sorted in the end.
pub fn threads_with_tables(wanted: usize) -> usize {
    wanted.min(cores().max(2))
}

/// The cores that threads of ours can keep busy.
pub fn cores() -> usize {
    threads(std::thread::available_parallelism().map_or(1, usize::from))
}

/// How many files may be open at once, apart from those that [`can_spare`] allows.
pub fn descriptors() -> usize {
    *MOST_OPEN - *MOST_OPEN / SPARE_SHARE
}

/// Whether `file` may stay open merely to save time. The system hands out the lowest free descriptor,
/// so files that pass never take more than their share, however many threads ask.
pub fn can_spare(file: &File) -> bool {
    (file.as_raw_fd() as usize) < *MOST_OPEN / SPARE_SHARE
}

/// Bytes that a child's arguments and environment may take together.
pub fn argument_bytes() -> usize {
    // SAFETY: `sysconf` takes and returns plain numbers.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_ARG_MAX) }).unwrap_or(usize::MAX)
}

/// Bytes of memory: the least of the machine's, the control groups' and the resource limits.
pub fn memory() -> usize {
    // SAFETY: `sysconf` takes and returns plain numbers.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    let physical = pages.unsigned_abs() * rustix::param::page_size() as u64;
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let least = group_limit(&groups, Path::new("/sys/fs/cgroup")).map_or(physical, |group| group.min(physical));
    usize::try_from(least).unwrap_or(usize::MAX).min(free_space())
}

/// The tightest memory limit on the control groups in `membership` and on their ancestors.
fn group_limit(membership: &str, mount: &Path) -> Option<u64> {
    let limits = membership.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            "memory" => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group| fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(read).min()
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ancestor_group_limits_its_children() {
        let mount = tempfile::tempdir().unwrap();
        fs::create_dir_all(mount.path().join("a/b")).unwrap();
        fs::write(mount.path().join("a/memory.max"), "1000\n").unwrap();
        fs::write(mount.path().join("a/b/memory.max"), "max\n").unwrap();
        assert_eq!(group_limit("0::/a/b\n", mount.path()), Some(1000));
        assert_eq!(group_limit("0::/\n", mount.path()), None);
    }
}
