//! The core on its own, at every level that the CPU has. The Python suite covers it in depth.

use std::f64::consts::LN_2;

use hedgerow_core::{History, Learner, Level, Matrix, Settings};

/// The total loss on the rows (0, 1), (1, 0), (1, 0), with each expert repeated `copies` times.
fn total_loss(rule: &str, numbers: &[(&str, f64)], copies: usize) -> f64 {
    let numbers = numbers.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
    let mut learner =
        Learner::new(rule, &Settings { n_experts: 2 * copies, numbers, ..Settings::default() }).unwrap();
    let losses: Vec<f64> =
        [0.0, 1.0, 1.0, 0.0, 1.0, 0.0].into_iter().flat_map(|loss| vec![loss; copies]).collect();
    let played = learner.run(&Matrix::from_rows(&losses, 2 * copies), &mut History::default(), 3);
    assert_eq!(played.unwrap(), 3);
    learner.total_loss()
}

#[test]
fn rules_give_the_worked_totals_in_registers_in_memory_and_on_threads() {
    let cases = [
        ("hedge", [("eta", LN_2)].as_slice(), 5.0 / 3.0),
        ("fixed_share", &[("eta", LN_2), ("alpha", 0.5)], 157.0 / 102.0),
        ("ada_hedge", &[("complexity", LN_2)], 9.0 / 5.0),
        ("log_share", &[("complexity", 2.0 * LN_2)], 1.55122483),
    ];
    for level in Level::available() {
        level.activate();
        for (rule, numbers, expected) in cases {
            for copies in [1, 5, 50, 20_001] {
                let found = total_loss(rule, numbers, copies);
                assert!(
                    (found - expected).abs() < 1e-8,
                    "{rule} gives {found} on {level:?}, {copies} copies"
                );
            }
        }
    }
}
