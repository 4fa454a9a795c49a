//! How many of the waiting rows go into one message.

use std::time::Duration;

use crate::sink::{GROUP_BYTES, Outcome, Row, SendError};

pub struct Groups {
    /// How long the first row waits for others. Without it, each row is a message.
    pub wait: Option<Duration>,
    /// It is halved when a message is refused, and doubles when one is taken.
    most_rows: usize,
    /// The number of the first row, and the count of rows, of a message that may have arrived. It is tried again as it
    /// was, so that the receiver can tell it by its id.
    in_doubt: Option<(u64, usize)>,
}

impl Groups {
    pub fn new(wait: Option<Duration>) -> Groups {
        Groups { wait, most_rows: usize::MAX, in_doubt: None }
    }

    /// Does what [`Sink::send`](crate::sink::Sink::send) must, by calls of `deliver` for one message each. A message
    /// that is refused is tried with half its rows, so only a row that is itself at fault is refused.
    pub fn send(
        &mut self,
        rows: &[Row],
        outcomes: &mut Vec<Outcome>,
        mut deliver: impl FnMut(&[Row]) -> Result<Outcome, SendError>,
    ) -> Result<(), SendError> {
        let mut count = self.count(rows);
        loop {
            match deliver(&rows[..count]) {
                Ok(Outcome::Refused(_)) if count > 1 => (count, self.most_rows) = (count / 2, count / 2),
                Ok(outcome) => {
                    self.most_rows = if outcome == Outcome::Accepted { self.most_rows.saturating_mul(2) } else { 2 };
                    self.in_doubt.take_if(|(first, _)| *first == rows[0].number);
                    outcomes.resize(count, outcome);
                    return Ok(());
                }
                Err(error) => {
                    // The try of a later row does not take the place of the first that is waiting.
                    let is_probe = rows.len() == 1 && self.in_doubt.is_some_and(|(first, _)| first < rows[0].number);
                    if error.suspect_after.is_some() && !is_probe {
                        self.in_doubt = Some((rows[0].number, count));
                    }
                    return Err(error);
                }
            }
            self.in_doubt = None;
        }
    }

    fn count(&self, rows: &[Row]) -> usize {
        if let Some((_, count)) = self.in_doubt.filter(|(first, _)| *first == rows[0].number) {
            return count.min(rows.len());
        }
        let mut bytes = 0;
        let fits = |row: &&Row| {
            bytes += row.json().len() + 1;
            bytes < GROUP_BYTES
        };
        rows.iter().take(if self.wait.is_some() { self.most_rows } else { 1 }).take_while(fits).count().max(1)
    }
}

/// The id of a message: that of its row, or of its first row with the count of the others.
pub fn group_id(rows: &[Row]) -> String {
    match rows.len() {
        1 => rows[0].id().into(),
        count => format!("{}+{}", rows[0].id(), count - 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(count: u64) -> Vec<Row> {
        (1..=count).map(|number| Row::of_fields(0, number, Vec::new())).collect()
    }

    #[test]
    fn only_the_row_at_fault_is_refused() {
        let (rows, mut groups, mut all, mut tries) = (rows(100), Groups::new(Some(Duration::ZERO)), Vec::new(), 0);
        while all.len() < rows.len() {
            let mut outcomes = Vec::new();
            let deliver = |rows: &[Row]| {
                tries += 1;
                Ok(if rows.iter().any(|row| row.number == 40) {
                    Outcome::Refused("no".into())
                } else {
                    Outcome::Accepted
                })
            };
            groups.send(&rows[all.len()..], &mut outcomes, deliver).unwrap();
            all.extend(outcomes);
        }
        let refused = (1..).zip(&all).filter(|(_, outcome)| **outcome != Outcome::Accepted);
        assert_eq!(refused.map(|(number, _)| number).collect::<Vec<_>>(), [40]);
        assert!(tries < 30, "{tries}");
    }

    #[test]
    fn a_message_that_may_have_arrived_is_sent_again_as_it_was() {
        let (rows, mut groups, mut ids) = (rows(9), Groups::new(Some(Duration::ZERO)), Vec::new());
        for (waiting, suspect_after) in
            [(0..2, None), (0..3, Some(Duration::ZERO)), (4..5, Some(Duration::ZERO)), (0..9, None)]
        {
            let deliver = |rows: &[Row]| {
                ids.push(group_id(rows).replace("0000000000000000-", ""));
                Err(SendError { suspect_after, ..SendError::down("") })
            };
            groups.send(&rows[waiting], &mut Vec::new(), deliver).unwrap_err();
        }
        assert_eq!(ids, ["1+1", "1+2", "5", "1+2"]);
    }
}
