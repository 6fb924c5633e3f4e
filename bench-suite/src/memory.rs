//! Refusing work that does not fit in memory.

use std::hint::black_box;

use anyhow::{Result, ensure};
use indicatif::HumanBytes;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Fails, naming `work`, unless this process can have `bytes` more memory.
pub(crate) fn require(work: &str, bytes: u64) -> Result<()> {
    let needs = format!("{work} needs about {} of memory", HumanBytes(bytes));
    if let Some(available) = available() {
        ensure!(bytes <= available, "{needs}, and {} is available", HumanBytes(available));
    }
    // Reserving touches no page, and fails under a limit on the address space.
    let mut probe = Vec::<u8>::new();
    let granted = usize::try_from(bytes).is_ok_and(|bytes| probe.try_reserve_exact(bytes).is_ok());
    black_box(&probe);
    ensure!(granted, "{needs}, which is more than this process may reserve");
    Ok(())
}

/// What the machine and this process's control group have left, where the system tells.
fn available() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let own_group = sysinfo::get_current_pid().ok().and_then(|pid| {
        let only_this = ProcessesToUpdate::Some(&[pid]);
        system.refresh_processes_specifics(only_this, false, ProcessRefreshKind::nothing());
        system.process(pid)?.cgroup_limits()
    });
    // A group's page cache is given up on demand, so only its resident memory counts as taken.
    let groups = own_group.into_iter().chain(system.cgroup_limits());
    let left_in_groups = groups.map(|group| group.total_memory.saturating_sub(group.rss));
    left_in_groups.chain(Some(system.available_memory()).filter(|&bytes| bytes > 0)).min()
}
