//! How much of the machine this process may use.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

static MOST_OPEN: LazyLock<usize> = LazyLock::new(|| {
    getrlimit(Resource::Nofile).current.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX)
});
const SPARE_SHARE: usize = 8;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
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
    let limits = [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current);
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let least = limits.into_iter().flatten().chain(group_limit(&groups, Path::new("/sys/fs/cgroup")));
    usize::try_from(least.fold(physical, u64::min)).unwrap_or(usize::MAX)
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
