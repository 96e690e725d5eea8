//! Ending children together with all that they have started.
//!
//! Some descendants leave their process group, as daemons and `timeout` do. Linux makes them our children when their
//! parents end. macOS cannot, so there we follow a group's family tree just before the group is killed.

use std::io;
use std::thread::sleep;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus, kill_process, kill_process_group, waitid};

use super::cleanup::Cleanup;
use super::pipe::PATIENCE;

/// Waits for a child to end. It stays a zombie, so that no other group can take its number.
pub fn wait_for_end(child: Pid) -> io::Result<WaitIdStatus> {
    loop {
        match retry_on_intr(|| waitid(WaitId::Pid(child), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT))? {
            Some(status) if status.exited() || status.killed() || status.dumped() => return Ok(status),
            // macOS also tells of a child that is merely stopped.
            _ => sleep(PATIENCE),
        }
    }
}

pub fn kill_group(leader: Pid) {
    let family = system::family(leader);
    let _ = kill_process_group(leader, Signal::KILL);
    family.into_iter().for_each(|member| _ = kill_process(member, Signal::KILL));
}

/// Takes charge of descendants that have lost their parents. They are killed when the result is dropped,
/// which must be after every other child has been waited for.
///
/// A process that inherited children through `exec` cannot tell their orphans from its own, and
/// leaves all of them alone.
pub fn adopt_strays() -> io::Result<Cleanup> {
    let adopting = !has_child(WaitId::All) && system::become_reaper();
    let sweep = move || while adopting && has_child(WaitId::All) && kill_children() > 0 {};
    Cleanup::after(|| Ok(((), sweep))).map(|((), cleanup)| cleanup)
}

fn has_child(which: WaitId) -> bool {
    waitid(which, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_ok()
}

/// Kills and reaps our children, whose own children then become ours. Returns how many there were.
fn kill_children() -> usize {
    let child_of_ours = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?).filter(|&it| has_child(WaitId::Pid(it)))?;
        kill_process(pid, Signal::KILL).ok()?;
        retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED)).ok()
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child_of_ours).count()
}

/// `members` and all their descendants, each once.
#[cfg(any(target_os = "macos", test))]
fn with_descendants<T: Copy + PartialEq>(mut members: Vec<T>, children: impl Fn(T) -> Vec<T>) -> Vec<T> {
    let mut visited = 0;
    while let Some(&parent) = members.get(visited) {
        let mut found = children(parent);
        found.retain(|child| !members.contains(child));
        members.append(&mut found);
        visited += 1;
    }
    members
}

#[cfg(target_os = "linux")]
mod system {
    use rustix::process::{Pid, getpid, set_child_subreaper};

    pub fn become_reaper() -> bool {
        set_child_subreaper(Some(getpid())).is_ok()
    }

    /// Those that outlive the group are adopted, so nobody needs to look for them.
    pub fn family(_leader: Pid) -> Vec<Pid> {
        Vec::new()
    }
}

#[cfg(target_os = "macos")]
mod system {
    use libc::{c_int, c_void, pid_t, proc_listchildpids, proc_listpgrppids};
    use rustix::process::Pid;

    /// More processes than a user may have.
    const MOST: usize = 1 << 15;

    pub fn become_reaper() -> bool {
        false
    }

    /// The members of the group, and their descendants in any group.
    pub fn family(leader: Pid) -> Vec<Pid> {
        super::with_descendants(list(proc_listpgrppids, leader), |parent| list(proc_listchildpids, parent))
    }

    fn list(query: unsafe extern "C" fn(pid_t, *mut c_void, c_int) -> c_int, of: Pid) -> Vec<Pid> {
        let mut pids: Vec<pid_t> = vec![0; MOST];
        // SAFETY: the call fills in no more bytes of the buffer than it is told there are.
        let count = unsafe { query(of.as_raw_pid(), pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as c_int) };
        pids.into_iter().take(count.try_into().unwrap_or(0)).filter_map(Pid::from_raw).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_family_has_each_descendant_once_and_nobody_else() {
        let births = [(1, 2), (1, 9), (2, 3), (2, 4), (4, 5), (9, 8)];
        let children = |parent| births.iter().filter(|birth| birth.0 == parent).map(|birth| birth.1).collect();
        assert_eq!(with_descendants(vec![2, 3], children), [2, 3, 4, 5]);
    }

    #[test]
    fn a_stopped_child_has_not_ended() {
        let script = "(sleep 0.2; kill -CONT $$) & kill -STOP $$; exit 7";
        let mut child = Command::new("sh").args(["-c", script]).spawn().unwrap();
        assert_eq!(wait_for_end(Pid::from_child(&child)).unwrap().exit_status(), Some(7));
        assert_eq!(child.wait().unwrap().code(), Some(7));
    }
}
