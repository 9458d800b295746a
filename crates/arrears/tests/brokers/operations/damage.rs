//! Damaged captures, journals and plans get a clear error, and never a panic.

use std::path::Path;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::support::{Run, arrears};

const CAPTURE: &str = "captures/1-1798889570491356.capture";
const TRIALS: usize = 120;

/// Cuts, flips, or states something huge: a length in a capture, or a number in JSON.
fn damage(bytes: &mut Vec<u8>, random: &mut SmallRng, is_text: bool) {
    let at = random.random_range(0..bytes.len());
    let number = bytes.windows(2).skip(at).position(|pair| b": ".contains(&pair[0]) && pair[1].is_ascii_digit());
    match (random.random_range(0..4), number) {
        (0, _) => bytes.truncate(at),
        (1, _) => bytes[at] ^= 1 << random.random_range(0..8),
        (_, Some(found)) if is_text => {
            let start = at + found + 1;
            let length = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            let huge = [i64::MAX.to_string(), i64::MIN.to_string(), u64::MAX.to_string(), "0".to_owned()];
            bytes.splice(start..start + length, huge[random.random_range(0..4)].bytes());
        }
        _ => drop(bytes.splice(at..bytes.len().min(at + 4), [0xff, 0xff, 0xff, 0x3f])),
    }
}

/// Runs `lines` on the first formats' samples, with `name` damaged in a new way each time.
fn run_damaged(name: &str, lines: &[&str], mut judge: impl FnMut(&Run)) {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/brokers/kafka/operations/version-1");
    let (folder, mut random) = (tempfile::tempdir().unwrap(), SmallRng::seed_from_u64(1));
    std::fs::create_dir(folder.path().join("captures")).unwrap();
    for sample in [CAPTURE, "journal.jsonl", "plan.json"] {
        std::fs::copy(samples.join(sample), folder.path().join(sample)).unwrap();
    }
    for trial in 0..TRIALS {
        let mut bytes = std::fs::read(samples.join(name)).unwrap();
        damage(&mut bytes, &mut random, name != CAPTURE);
        std::fs::write(folder.path().join(name), &bytes).unwrap();
        for line in lines {
            let run = Run::of(arrears().args(line.split(' ')).args(["--state-dir", "."]).current_dir(&folder));
            let is_clear = run.code == 0 || (run.code == 2 && !run.stderr.trim().is_empty());
            assert!(is_clear, "trial {trial}, {line}: {run:#?}\n{}", String::from_utf8_lossy(&bytes));
            judge(&run);
        }
    }
}

#[test]
fn a_damaged_capture_never_passes_for_other_records() {
    let mut outputs = std::collections::BTreeSet::new();
    run_damaged(CAPTURE, &["journal 1 --records"], |run| match run.code {
        0 => drop(outputs.insert(run.stdout.clone())),
        _ => assert!(run.stderr.contains("cannot read the capture"), "{run:#?}"),
    });
    assert!(outputs.len() <= 1, "{outputs:#?}");
}

#[test]
fn a_damaged_journal_is_read_or_refused() {
    run_damaged("journal.jsonl", &["journal", "journal --json", "journal 1"], |_| {});
}

#[test]
fn a_damaged_plan_is_refused() {
    // The address is no URL, so that nothing connects to wherever the damaged file points.
    run_damaged("plan.json", &["apply plan.json --broker nowhere"], |run| assert_eq!(run.code, 2));
}
