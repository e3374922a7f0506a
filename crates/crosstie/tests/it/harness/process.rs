//! Processes that a server has started.

use rustix::process::{Pid, test_kill_process};
use serde_json::Value;

use super::until;

pub(crate) fn is_alive(pid: &Value) -> bool {
    // A zombie is dead: whether anyone reaps orphans depends on the machine.
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let pid = Pid::from_raw(pid.as_i64().unwrap().try_into().unwrap()).unwrap();
    test_kill_process(pid).is_ok() && !stat.contains(") Z ")
}

pub(crate) async fn all_end(pids: &[Value]) {
    until("the processes to end", || !pids.iter().any(is_alive)).await;
}
