//! What is the same in every command: help, completions, man pages, and how output meets a terminal.

use std::process::Command;

use crate::harness::{Folder, project, succeeded};

fn commands(folder: &Folder) -> Vec<String> {
    let help = folder.text("--help");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).map(str::to_owned).collect()
}

#[test]
fn every_command_has_an_example_and_a_man_page() {
    let folder = Folder::new();
    folder.text("man pages/man1");
    assert!(commands(&folder).len() > 15);
    for command in commands(&folder) {
        let help = folder.text(&format!("{command} --help"));
        assert!(help.contains(&format!("\n  arrears {command} ")), "{help}");
        let page = String::from_utf8(folder.read(&format!("pages/man1/arrears-{command}.1"))).unwrap();
        assert!(page.contains(".SH OPTIONS") && page.contains("Example"), "{page}");
    }
    assert!(String::from_utf8(folder.read("pages/man1/arrears.1")).unwrap().contains("Exit codes"));
}

#[test]
fn bash_completes_a_flag() {
    let folder = Folder::new();
    folder.write("script", folder.text("completions bash"));
    let typing = "source ./script; COMP_WORDS=(arrears wait --max-l); COMP_CWORD=2; _arrears arrears --max-l wait; \
        echo ${COMPREPLY[@]}";
    let offered = Command::new("bash").args(["-c", typing]).current_dir(folder.path("")).output().unwrap();
    assert_eq!(succeeded(offered), "--max-loss\n");
    for shell in ["zsh", "fish", "powershell"] {
        assert!(folder.text(&format!("completions {shell}")).contains("max-loss"), "{shell}");
    }
}

const IN_A_TERMINAL: &str = "
import os, pty, sys, termios
child, terminal = pty.fork()
if not child:
    termios.tcsetwinsize(1, (40, int(sys.argv[1])))
    os.execvp('env', ['env', '-u', 'NO_COLOR', 'TERM=xterm', *sys.argv[2:]])
try:
    while True:
        sys.stdout.buffer.write(os.read(terminal, 1 << 16) or sys.exit())
except OSError:
    pass";

fn in_a_terminal(columns: usize, settings: &[&str], arguments: &str) -> String {
    let mut python = Command::new(project().join("scripts/python"));
    python.args(["-c", IN_A_TERMINAL, &columns.to_string()]).args(settings).arg(env!("CARGO_BIN_EXE_arrears"));
    succeeded(python.args(arguments.split(' ')).output().unwrap())
}

#[test]
fn output_fits_a_narrow_terminal_and_keeps_its_figures() {
    let (narrow, piped) = (in_a_terminal(80, &[], "demo"), Folder::new().text("demo"));
    // A command stays on one line, so that it can be pasted.
    let widest = |text: &str| {
        text.lines().filter(|line| !line.starts_with("  Next ")).map(|line| line.chars().count()).max().unwrap()
    };
    assert!(widest(&narrow) <= 80 && widest(&piped) > 80, "{narrow}");
    let figures = piped.split_whitespace().filter(|word| word.ends_with('%') || word.ends_with("/s"));
    for figure in figures {
        assert!(narrow.contains(figure), "{figure} in {narrow}");
    }
}

#[test]
fn only_help_in_a_terminal_is_styled_and_no_color_ends_that() {
    assert!(in_a_terminal(80, &[], "--help").contains('\x1b'));
    assert!(!in_a_terminal(80, &["NO_COLOR=1"], "--help").contains('\x1b'));
    assert!(!in_a_terminal(80, &[], "demo").contains('\x1b'));
    assert!(!Folder::new().text("--help").contains('\x1b'));
}
