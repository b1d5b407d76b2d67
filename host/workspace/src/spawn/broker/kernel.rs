//! Seccomp's user notification, as `seccomp_unotify(2)` describes it.

#![expect(unsafe_code, reason = "rustix has no seccomp")]

use std::io;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use libc::{seccomp_data, seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use super::Outcome;
use super::calls::{Trigger, triggers};

/// The audit number of this architecture, where the broker knows its calls.
const ARCHITECTURE: Option<u32> = match () {
    () if cfg!(target_arch = "x86_64") => Some(0xc000_003e),
    () if cfg!(target_arch = "aarch64") => Some(0xc000_00b7),
    () => None,
};

/// Filters this thread and all that it starts. Their calls arrive on the descriptor.
pub(in super::super) fn intercept() -> io::Result<OwnedFd> {
    let mut steps = filter(ARCHITECTURE.ok_or(io::ErrorKind::Unsupported)?);
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the program and its steps outlive the call.
    let install = |flags: libc::c_ulong| unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    };
    // Before Linux 5.19 there is no second flag, and a signal can make a caller repeat a call that has been made.
    let listening = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let attempts = [listening | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, listening];
    let listener = attempts.into_iter().map(install).find(|listener| *listener >= 0);
    let listener = listener.ok_or_else(io::Error::last_os_error)?;
    // SAFETY: the kernel has just given us this descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

fn filter(architecture: u32) -> Vec<sock_filter> {
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0, 0);
    let give = |action: u32| step(libc::BPF_RET | libc::BPF_K, action, 0, 0);
    let (equals, has_any) = (libc::BPF_JMP | libc::BPF_JEQ, libc::BPF_JMP | libc::BPF_JSET);
    let (allow, notify) = (give(libc::SECCOMP_RET_ALLOW), give(libc::SECCOMP_RET_USER_NOTIF));

    let mut steps = vec![load(offset_of!(seccomp_data, arch)), step(equals, architecture, 1, 0), allow];
    steps.push(load(offset_of!(seccomp_data, nr)));
    for (number, trigger) in triggers() {
        let body = match trigger {
            Trigger::Always => vec![notify],
            Trigger::Unknown => vec![give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32)],
            Trigger::Flags(position, bits) => {
                let argument = offset_of!(seccomp_data, args) + 8 * position as usize;
                vec![load(argument), step(has_any, bits as u32, 0, 1), notify, allow]
            }
        };
        steps.push(step(equals, number as u32, 0, body.len() as u8));
        steps.extend(body);
    }
    steps.push(allow);
    steps
}

/// # Safety
/// `T` must be the structure that `request` takes.
unsafe fn control<T>(listener: &OwnedFd, request: libc::Ioctl, argument: &mut T) -> Result<i32, Errno> {
    // SAFETY: the caller vouches for the type, and the reference is valid for the call.
    match unsafe { libc::ioctl(listener.as_raw_fd(), request, std::ptr::from_mut(argument)) } {
        -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
        value => Ok(value),
    }
}

/// The next call. `None` once no process has the filter.
pub(super) fn receive(listener: &OwnedFd) -> Option<seccomp_notif> {
    loop {
        let mut watched = [PollFd::new(listener, PollFlags::IN)];
        match poll(&mut watched, None) {
            Err(Errno::INTR) => continue,
            Ok(_) if watched[0].revents().contains(PollFlags::IN) => {}
            _ => return None,
        }
        let data = seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut notice = seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: this request fills in a `seccomp_notif`.
        match unsafe { control(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) } {
            Ok(_) => return Some(notice),
            Err(Errno::INTR | Errno::NOENT) => {}
            Err(_) => return None,
        }
    }
}

pub(super) fn is_waiting(listener: &OwnedFd, notice: &seccomp_notif) -> bool {
    // SAFETY: this request reads an id.
    unsafe { control(listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { notice.id }) }.is_ok()
}

/// With no outcome, the kernel makes the call itself.
pub(super) fn answer(listener: &OwnedFd, notice: &seccomp_notif, outcome: Option<Result<Outcome, Errno>>) {
    let mut response = seccomp_notif_resp { id: notice.id, val: 0, error: 0, flags: 0 };
    match outcome.map(|outcome| hand_over(listener, notice, outcome?)) {
        None => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        Some(Ok(value)) => response.val = value.into(),
        Some(Err(error)) => response.error = -error.raw_os_error(),
    }
    // SAFETY: this request reads a `seccomp_notif_resp`. Apart from a signal, it fails only if the caller has gone.
    while unsafe { control(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) } == Err(Errno::INTR) {}
}

/// What the call returns. Our copy of a file closes before the caller goes on, since it may be about to run it.
fn hand_over(listener: &OwnedFd, notice: &seccomp_notif, outcome: Outcome) -> Result<i32, Errno> {
    let Outcome::Opened(file, closes_on_exec) = outcome else { return Ok(0) };
    let newfd_flags = if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 };
    let mut gift =
        seccomp_notif_addfd { id: notice.id, flags: 0, srcfd: file.as_raw_fd() as u32, newfd: 0, newfd_flags };
    // SAFETY: this request reads a `seccomp_notif_addfd`.
    rustix::io::retry_on_intr(|| unsafe { control(listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut gift) })
}
