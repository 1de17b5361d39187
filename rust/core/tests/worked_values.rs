//! The core on its own, at every level that the CPU has. The Python suite covers it in depth.

use std::f64::consts::LN_2;

use hedgerow_core::rules::{ada_hedge, ada_share, fixed_share, hedge, log_share};
use hedgerow_core::{Figure, History, Learners, Level, Limits, Matrix, RuleSpec, Spec};

/// Each member's total loss on the rows (0, 1), (1, 0), (1, 0), with each expert repeated `copies` times.
fn total_losses(rule: RuleSpec, copies: usize, members: usize) -> Vec<f64> {
    let spec = Spec { rule, n_experts: 2 * copies, per_expert: None, limits: Limits::default() };
    let mut learners = Learners::new(&spec, 0).unwrap().copies(members, 0).unwrap();
    let losses: Vec<f64> =
        [0.0, 1.0, 1.0, 0.0, 1.0, 0.0].into_iter().flat_map(|loss| vec![loss; copies]).collect();
    let played = learners.run(&Matrix::from_rows(&losses, 2 * copies), &mut History::default(), 3);
    assert_eq!(played.unwrap(), 3);
    let mut totals = vec![0.0; members];
    learners.figure(Figure::TotalLoss, &mut totals).unwrap();
    totals
}

#[test]
fn rules_give_the_worked_totals_in_every_layout() {
    let cases: [(fn() -> RuleSpec, f64); 5] = [
        (|| RuleSpec::Hedge(hedge::Spec { eta: LN_2 }), 5.0 / 3.0),
        (|| RuleSpec::FixedShare(fixed_share::Spec { eta: LN_2, alpha: Some(0.5) }), 157.0 / 102.0),
        (|| RuleSpec::AdaHedge(ada_hedge::Spec { complexity: LN_2 }), 9.0 / 5.0),
        (|| RuleSpec::AdaShare(ada_share::Spec { complexity: 2.0 * LN_2, alpha: None }), 1.55122483),
        (
            || {
                RuleSpec::LogShare(log_share::Spec {
                    eta: None,
                    complexity: Some(2.0 * LN_2),
                    alpha: None,
                    memory: None,
                })
            },
            1.55122483,
        ),
    ];
    for level in Level::available() {
        level.activate();
        for (rule, expected) in cases {
            for (copies, members) in [(1, 1), (5, 1), (50, 1), (20_001, 1), (1, 13), (5, 300), (50, 7)] {
                for found in total_losses(rule(), copies, members) {
                    assert!(
                        (found - expected).abs() < 1e-8,
                        "{found} for {expected} on {level:?}, {copies} copies"
                    );
                }
            }
        }
    }
}
