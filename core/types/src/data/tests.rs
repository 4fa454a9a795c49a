//! Columns and batches against a model that is a plain `Vec<Value>`.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{Batch, Column, ColumnView, Values};
use crate::time;
use crate::value::{Text, Type, Value};

/// A few values of each type. The last list is mixed.
fn samples() -> Vec<Vec<Value>> {
    let integers = [0, -1, 7, i64::MIN, i64::MAX];
    let mut samples = vec![
        integers.map(Value::Int).to_vec(),
        integers.map(Value::Interval).to_vec(),
        [0, 7, *time::RANGE.start(), *time::RANGE.end()].map(Value::Time).to_vec(),
        [0.0, -1.5, 7.0, f64::MAX].map(Value::Float).to_vec(),
        ["", "a", "a text too long to be stored inline"].map(Value::from).to_vec(),
        [true, false].map(Value::Bool).to_vec(),
        vec![Value::List([Value::Int(1)].into()), Value::Record([("a".into(), Value::Null)].into())],
    ];
    samples.push(samples.concat());
    samples
}

/// Some of `values`, and either no nulls or about half.
fn run_of(values: Vec<Value>) -> impl Strategy<Value = Vec<Value>> {
    let nullable = prop_oneof![select(values.clone()), Just(Value::Null)];
    prop_oneof![prop::collection::vec(select(values), 0..6), prop::collection::vec(nullable, 0..6)]
}

/// Runs that mostly share one type, since runs of unrelated types would box nearly every column.
fn runs() -> impl Strategy<Value = Vec<Vec<Value>>> {
    select(samples()).prop_flat_map(|usual| {
        let run = prop_oneof![4 => run_of(usual), 1 => select(samples()).prop_flat_map(run_of)];
        prop::collection::vec(run, 1..8)
    })
}

fn column_of(values: &[Value]) -> Column {
    let mut column = Column::default();
    values.iter().for_each(|value| column.push(value.clone()));
    column
}

/// Compares as text, since `==` takes the integer 1 for the float 1, and -0 for 0.
fn assert_same(values: impl Iterator<Item = Value>, model: &[Value]) {
    assert_eq!(format!("{:?}", values.collect::<Vec<_>>()), format!("{model:?}"));
}

/// The type that a column of these values must have, or `None` if all are null.
fn kind_of(model: &[Value]) -> Option<Type> {
    let kinds = model.iter().filter(|value| !value.is_null()).map(Value::kind);
    kinds
        .map(|kind| if kind == Type::List { Type::Any } else { kind })
        .reduce(|a, b| if a == b { a } else { Type::Any })
}

fn assert_view_holds(view: ColumnView<'_>, model: &[Value]) {
    assert_same((0..view.len()).map(|row| view.get(row)), model);
    assert!(view.nulls().eq(model.iter().map(Value::is_null)));
    let kind = match view.values() {
        Values::Null(_) => None,
        Values::Bool(_) => Some(Type::Boolean),
        Values::Int(_) => Some(Type::Integer),
        Values::Float(_) => Some(Type::Float),
        Values::Text(_) => Some(Type::String),
        Values::Time(_) => Some(Type::Timestamp),
        Values::Interval(_) => Some(Type::Interval),
        Values::Mixed(_) => Some(Type::Any),
    };
    assert_eq!(kind, kind_of(model), "{model:?}");
}

#[derive(Clone, Debug)]
enum Edit {
    Push,
    Extend(Index, Index),
    Gather(Vec<Index>),
    Append,
    Pad,
    Clear,
}

fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        select(vec![Edit::Push, Edit::Append, Edit::Pad, Edit::Clear]),
        any::<(Index, Index)>().prop_map(|(start, len)| Edit::Extend(start, len)),
        prop::collection::vec(any::<Index>(), 0..6).prop_map(Edit::Gather),
    ]
}

fn apply(edit: &Edit, run: &[Value], column: &mut Column, model: &mut Vec<Value>) {
    match edit {
        Edit::Push => {
            run.iter().for_each(|value| column.push(value.clone()));
            model.extend_from_slice(run);
        }
        Edit::Extend(start, len) => {
            let start = start.index(run.len() + 1);
            let rows = start..start + len.index(run.len() - start + 1);
            column.extend(&column_of(run), rows.clone());
            model.extend_from_slice(&run[rows]);
        }
        Edit::Gather(rows) => {
            let rows: Vec<u32> =
                rows.iter().filter(|_| !run.is_empty()).map(|row| row.index(run.len()) as u32).collect();
            column.gather(&column_of(run), &rows);
            model.extend(rows.iter().map(|&row| run[row as usize].clone()));
        }
        Edit::Append => {
            column.append(&mut column_of(run));
            model.extend_from_slice(run);
        }
        Edit::Pad => {
            model.resize(model.len() + run.len(), Value::Null);
            column.pad(model.len());
        }
        Edit::Clear => {
            column.clear();
            model.clear();
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn a_column_holds_its_values_and_is_boxed_only_if_they_are_mixed(
        runs in runs(),
        edits in prop::collection::vec(edit(), 8),
    ) {
        let (mut column, mut model) = (Column::default(), Vec::new());
        for (run, edit) in runs.iter().zip(&edits) {
            apply(edit, run, &mut column, &mut model);
            assert_same((0..column.len()).map(|row| column.get(row)), &model);
            assert_view_holds(ColumnView::of(Some(&column), column.len()), &model);
        }
    }

    #[test]
    fn a_batch_is_the_same_whether_filled_by_row_or_by_column(runs in runs(), by_column in any::<[bool; 8]>()) {
        let (mut batch, mut model) = (Batch::new(), Vec::new());
        let field = batch.field("x");
        for (run, by_column) in runs.iter().zip(by_column) {
            let mut rows = Batch::new();
            rows.field("x");
            // Leaving nulls unset lets a column end before its batch.
            for value in run {
                let target = if by_column { &mut rows } else { &mut batch };
                target.event(model.len() as i64);
                if !value.is_null() {
                    target.put(field, value.clone());
                }
                model.push(value.clone());
            }
            batch.append_columns("", rows.times(), &rows.columns().collect::<Vec<_>>()).unwrap();
            assert_view_holds(batch.column("x").unwrap(), &model);
        }
        prop_assert!(batch.times().iter().copied().eq(0..model.len() as i64));
    }
}

#[test]
fn a_null_keeps_each_type() {
    for value in [Value::Int(i64::MIN), Value::Float(1.5), Value::Time(0), Value::Interval(0), true.into(), "".into()] {
        for null_at in 0..3 {
            let mut model = vec![value.clone(); 2];
            model.insert(null_at, Value::Null);
            let column = column_of(&model);
            assert_eq!(column.cells().kind(), value.kind(), "{model:?}");
            assert_same((0..3).map(|row| column.get(row)), &model);
        }
    }
}

#[test]
fn whole_columns_are_normalised_and_masked_as_single_values_are() {
    let floats = [1.5, -0.0, f64::NAN, f64::INFINITY, 2.5];
    let integers = [i64::MIN, 0, *time::RANGE.end(), *time::RANGE.end() + 1, 9];
    let (texts, truths) = (["a", "", "b", "c", "d"].map(Text::from), [Some(true), None, Some(false), None, Some(true)]);
    let list = Value::List([Value::Float(-0.0), Value::Time(i64::MAX)].into());
    let mixed = [list, Value::Float(f64::NEG_INFINITY), Value::Null, Value::Int(1), Value::Int(2)];
    let columns = [
        (Values::Float(&floats), floats.map(Value::Float)),
        (Values::Int(&integers), integers.map(Value::Int)),
        (Values::Time(&integers), integers.map(Value::Time)),
        (Values::Interval(&integers), integers.map(Value::Interval)),
        (Values::Text(&texts), texts.clone().map(Value::Text)),
        (Values::Bool(&truths), truths.map(Value::from)),
        (Values::Mixed(&mixed), mixed.clone()),
        (Values::Null(5), Default::default()),
    ];
    for (values, boxed) in columns {
        let (plain, masked) =
            (ColumnView::new(values), ColumnView::with_nulls(values, &[false, false, false, false, true]));
        let (mut by_column, mut by_row) = (Batch::new(), Batch::new());
        by_column.append_columns("", &[0; 5], &[("plain", plain), ("masked", masked)]).unwrap();
        boxed.into_iter().for_each(|value| _ = by_row.event(0).set("x", value));
        let mut model: Vec<Value> = (0..5).map(|row| by_row.columns[0].get(row)).collect();
        assert_view_holds(by_column.column("plain").unwrap(), &model);
        model[4] = Value::Null;
        assert_view_holds(by_column.column("masked").unwrap(), &model);
    }
}

#[test]
fn wrong_columns_are_refused_and_leave_the_batch_as_it_was() {
    let (two, mut batch) = (Values::Int(&[1, 2]), Batch::new());
    let mut refusal = |name, column| {
        let columns = [("a", ColumnView::new(two)), (name, column)];
        batch.append_columns("", &[0, 1], &columns).unwrap_err().to_string()
    };
    assert_eq!(
        refusal("b", ColumnView::new(Values::Int(&[1]))),
        "column `b` has length 1, but the times have length 2"
    );
    assert_eq!(refusal("b", ColumnView::new(Values::Null(3))), "column `b` has length 3, but the times have length 2");
    assert_eq!(
        refusal("b", ColumnView::with_nulls(two, &[])),
        "the nulls of column `b` have length 0, but its values have length 2"
    );
    assert_eq!(refusal("a", ColumnView::new(two)), "two columns are named `a`");
    assert_eq!((batch.len(), batch.columns().len()), (0, 0));
}
