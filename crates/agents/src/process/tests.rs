use super::*;

const PATIENCE: Duration = Duration::from_secs(60);

/// Ignores SIGTERM and its input, and has a child that does too. Both hold standard output open.
const STUBBORN: &str = "trap '' TERM; sleep 600 & echo up; sleep 600";

fn script(text: &str) -> Program {
    Program::new(Path::new("/"), "bin/sh", &["-c".into(), text.into()])
}

/// The end of the output shows that every process that held it is gone.
async fn rest_of(mut stdout: ChildStdout) -> String {
    let mut text = String::new();
    let read = timeout(PATIENCE, stdout.read_to_string(&mut text));
    read.await.expect("a process is still alive").unwrap();
    text
}

async fn start_stubborn() -> (Process, ChildStdout) {
    let (process, _, mut stdout) = script(STUBBORN).spawn("stubborn").unwrap();
    stdout.read_exact(&mut [0; 3]).await.unwrap();
    (process, stdout)
}

#[tokio::test]
async fn stopping_ends_descendants_that_ignore_sigterm() {
    let (process, stdout) = start_stubborn().await;
    assert!(!process.stop().await.unwrap().success());
    assert_eq!(rest_of(stdout).await, "");
}

#[tokio::test]
async fn dropping_ends_descendants_that_ignore_sigterm() {
    let (process, stdout) = start_stubborn().await;
    drop(process);
    assert_eq!(rest_of(stdout).await, "");
}

#[tokio::test]
async fn a_program_that_exits_keeps_its_code_and_leaves_nothing_behind() {
    let (mut process, _, stdout) = script("sleep 600 & exit 3").spawn("quitter").unwrap();
    assert_eq!(process.wait().await.unwrap().code(), Some(3));
    assert_eq!(process.stop().await.unwrap().code(), Some(3));
    assert_eq!(rest_of(stdout).await, "");
}

#[tokio::test]
async fn arguments_stay_text() {
    let program = Program::new(Path::new(""), "echo", &["$HOME; `id` *".into()]);
    let (_process, _, stdout) = program.spawn("echo").unwrap();
    assert_eq!(rest_of(stdout).await, "$HOME; `id` *\n");
}

#[tokio::test]
async fn the_working_directory_is_relative_to_the_configuration() {
    let program = script("pwd").cwd(Some(Path::new("usr")));
    let (_process, _, stdout) = program.spawn("pwd").unwrap();
    assert_eq!(rest_of(stdout).await, "/usr\n");
}

#[tokio::test]
async fn what_is_missing_is_named() {
    let error = |program: Program| program.spawn("missing").err().unwrap().to_string();
    let no_program = Program::new(Path::new("/"), "no-such-program", &[]);
    assert!(error(no_program).starts_with("cannot run no-such-program"));
    let no_folder = script("true").cwd(Some(Path::new("no-such-folder")));
    assert!(error(no_folder).contains("/no-such-folder does not exist"));
}
