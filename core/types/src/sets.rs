//! The small sets of a plan: lists that are searched, since their items have only `==`, and up to 64 numbers in a word.

/// The items without repeats, each where it first stands. O(n²).
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    items.into_iter().for_each(|item| _ = intern(&mut kept, item));
    kept
}

/// The position of an item, which is added if it is new.
pub fn intern<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

/// A word with the bit of each number set.
#[inline]
pub fn set_of(numbers: impl IntoIterator<Item = usize>) -> u64 {
    numbers.into_iter().fold(0, |set, number| set | 1 << number)
}

/// The numbers in a word, ascending.
pub fn each_in(set: u64) -> impl Iterator<Item = usize> {
    (0..64).filter(move |number| set >> number & 1 == 1)
}
