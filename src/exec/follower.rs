//! Taking one trial through the snapshots, in order.
//!
//! Where the language allows several roundings, a pass that changes the float operations may choose
//! among them. Every other pass must keep the choice that it found.

use super::outcome::{Comparison, Outcome};
use super::{Difference, Output, Program, Stop, Subject, Trial};

/// For a run that has to be sure that it does not end.
const PATIENT_STEPS: u64 = 3_000_000;

#[derive(Clone, Debug)]
pub enum Judgement {
    Same,
    Differs(Difference),
    Endless,
    Unchecked(Stop),
    /// Another rounding has sent the run another way, so this trial can tell no more.
    Retired,
}

impl Judgement {
    /// Whether the code was seen to do something other than the reference does.
    pub fn is_bad(&self) -> bool {
        matches!(self, Self::Differs(_) | Self::Endless)
    }

    /// Whether that shows in the bits.
    pub fn is_plainly_bad(&self) -> bool {
        matches!(self, Self::Endless) || matches!(self, Self::Differs(it) if !it.is_only_poison())
    }

    pub fn has_run(&self) -> bool {
        self.is_bad() || matches!(self, Self::Same)
    }
}

pub struct Follower<'a> {
    subject: &'a Subject,
    trial: &'a Trial,
    /// The last run that was free to round, if that is not the reference.
    rounded: Option<Outcome>,
    roundings: u64,
    was_bad: bool,
    is_retired: bool,
    /// Looks at nothing else.
    pub only: Option<Output>,
    /// Gives a run far more steps than the reference took.
    pub is_patient: bool,
}

impl<'a> Follower<'a> {
    pub fn new(subject: &'a Subject, trial: &'a Trial) -> Self {
        let roundings = trial.roundings;
        Self {
            subject,
            trial,
            rounded: None,
            roundings,
            was_bad: false,
            is_retired: false,
            only: None,
            is_patient: false,
        }
    }

    pub fn judge(&mut self, program: &Program) -> Judgement {
        let Self { subject, trial, .. } = *self;
        if self.is_retired {
            return Judgement::Retired;
        }
        let limit = trial.usual_limit() + if self.is_patient { PATIENT_STEPS } else { 0 };
        let may_round = program.roundings() != self.roundings;
        let got = match program.run(trial.run(subject, limit), None) {
            Ok(got) if got.returned.len() == trial.expected.returned.len() => got,
            Ok(_) => {
                return Judgement::Unchecked(Stop::unknown("a return that names other registers"));
            }
            Err(Stop::OutOfSteps(_)) if may_round && trial.is_weak => return self.retire(),
            Err(Stop::OutOfSteps(_)) => return Judgement::Endless,
            Err(stop) => return Judgement::Unchecked(stop),
        };
        let comparison = Comparison {
            expected: &trial.expected,
            rounded: (!may_round).then(|| self.rounded.as_ref().unwrap_or(&trial.expected)),
            exec: trial.input.exec,
            image: &trial.image,
            globals: &subject.globals,
        };
        let judgement =
            comparison.difference(&got, self.only).map_or(Judgement::Same, Judgement::Differs);
        if may_round {
            let hides_a_difference = self.was_bad && trial.bytes.inexact > 0 && !judgement.is_bad();
            if hides_a_difference
                || trial.is_weak
                    && comparison.difference(&got, None).is_some_and(|it| !it.is_only_poison())
            {
                return self.retire();
            }
            (self.roundings, self.rounded) =
                (program.roundings(), (trial.bytes.inexact > 0).then_some(got));
        }
        self.was_bad = judgement.is_plainly_bad();
        judgement
    }

    pub fn retire(&mut self) -> Judgement {
        self.is_retired = true;
        Judgement::Retired
    }
}
