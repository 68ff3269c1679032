//! Values as MessagePack, with fields and variants by name. So another release can read them, until one is renamed.
//!
//! `#[serde(with = "packing")]` serves the fields that serde knows no form for.

use std::cell::RefCell;
use std::ffi::{CString, OsString};
use std::fs::File;
use std::hash::Hash;
use std::io;
use std::num::NonZero;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use lru::LruCache;
use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};
use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

thread_local! {
    /// The files of the value that is being packed or unpacked. Its bytes hold their positions.
    static FILES: RefCell<Vec<Arc<File>>> = const { RefCell::new(Vec::new()) };
}

/// An open file that is to be passed on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Passed(#[serde(with = "self")] pub Arc<File>);

impl Passed {
    pub fn new(file: impl Into<std::os::fd::OwnedFd>) -> Self {
        Self(Arc::new(file.into().into()))
    }
}

/// Adds `value` to `bytes`, and returns the files that must go with them.
pub(crate) fn pack(bytes: &mut Vec<u8>, value: &impl Serialize) -> io::Result<Vec<Arc<File>>> {
    let packed = rmp_serde::encode::write_named(bytes, value);
    let files = FILES.take();
    packed.map(|()| files).map_err(io::Error::other)
}

pub(crate) fn unpack<T: DeserializeOwned>(bytes: &[u8], files: Vec<Arc<File>>) -> io::Result<T> {
    FILES.set(files);
    let value = rmp_serde::from_slice(bytes);
    FILES.take();
    value.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

/// A type that is packed as another.
pub(crate) trait Pack: Sized {
    type Form: Serialize + DeserializeOwned;

    fn to_form(&self) -> Option<Self::Form>;
    fn of_form(form: Self::Form) -> Option<Self>;
}

pub(crate) fn serialize<T: Pack, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    value.to_form().ok_or_else(|| S::Error::custom(std::any::type_name::<T>()))?.serialize(serializer)
}

pub(crate) fn deserialize<'de, T: Pack, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::of_form(T::Form::deserialize(deserializer)?).ok_or_else(|| D::Error::custom(std::any::type_name::<T>()))
}

/// What was shared stays shared, since the spool counts who has a draft's file.
impl Pack for Arc<File> {
    type Form = usize;

    fn to_form(&self) -> Option<usize> {
        FILES.with_borrow_mut(|files| {
            files.iter().position(|other| Arc::ptr_eq(self, other)).or_else(|| {
                files.push(self.clone());
                Some(files.len() - 1)
            })
        })
    }

    fn of_form(position: usize) -> Option<Self> {
        FILES.with_borrow(|files| files.get(position).cloned())
    }
}

/// The reading of the monotonic clock, which is the same in every process.
impl Pack for Instant {
    type Form = Duration;

    fn to_form(&self) -> Option<Duration> {
        let (now, reading) = read_clock()?;
        Some(reading.saturating_add(self.saturating_duration_since(now)).saturating_sub(now.duration_since(*self)))
    }

    fn of_form(form: Duration) -> Option<Self> {
        let (now, reading) = read_clock()?;
        now.checked_add(form.saturating_sub(reading))?.checked_sub(reading.saturating_sub(form))
    }
}

fn read_clock() -> Option<(Instant, Duration)> {
    Some((Instant::now(), clock_gettime(ClockId::Monotonic).try_into().ok()?))
}

impl Pack for Errno {
    type Form = i32;

    fn to_form(&self) -> Option<i32> {
        Some(self.raw_os_error())
    }

    fn of_form(number: i32) -> Option<Self> {
        (1..4096).contains(&number).then(|| Self::from_raw_os_error(number))
    }
}

/// serde's own form takes only UTF-8.
impl Pack for PathBuf {
    type Form = CString;

    fn to_form(&self) -> Option<CString> {
        CString::new(self.as_os_str().as_encoded_bytes()).ok()
    }

    fn of_form(bytes: CString) -> Option<Self> {
        Some(OsString::from_vec(bytes.into_bytes()).into())
    }
}

/// serde's own form has a number for each byte.
impl Pack for Arc<[u8]> {
    type Form = serde_bytes::ByteBuf;

    fn to_form(&self) -> Option<Self::Form> {
        Some(self.to_vec().into())
    }

    fn of_form(bytes: Self::Form) -> Option<Self> {
        Some(bytes.into_vec().into())
    }
}

impl<T: Pack> Pack for Option<T> {
    type Form = Option<T::Form>;

    fn to_form(&self) -> Option<Self::Form> {
        self.as_ref().map_or(Some(None), |value| value.to_form().map(Some))
    }

    fn of_form(form: Self::Form) -> Option<Self> {
        form.map_or(Some(None), |form| T::of_form(form).map(Some))
    }
}

impl<T: Pack> Pack for Vec<T> {
    type Form = Vec<T::Form>;

    fn to_form(&self) -> Option<Self::Form> {
        self.iter().map(T::to_form).collect()
    }

    fn of_form(forms: Self::Form) -> Option<Self> {
        forms.into_iter().map(T::of_form).collect()
    }
}

impl<T: Clone + Serialize + DeserializeOwned> Pack for OnceLock<T> {
    type Form = Option<T>;

    fn to_form(&self) -> Option<Self::Form> {
        Some(self.get().cloned())
    }

    fn of_form(value: Option<T>) -> Option<Self> {
        Some(value.map(Self::from).unwrap_or_default())
    }
}

/// Its capacity, and its entries from the oldest on.
impl<K, V> Pack for LruCache<K, V>
where
    K: Clone + Eq + Hash + Serialize + DeserializeOwned,
    V: Clone + Serialize + DeserializeOwned,
{
    type Form = (NonZero<usize>, Vec<(K, V)>);

    fn to_form(&self) -> Option<Self::Form> {
        Some((self.cap(), self.iter().rev().map(|(key, value)| (key.clone(), value.clone())).collect()))
    }

    fn of_form((capacity, entries): Self::Form) -> Option<Self> {
        let mut cache = Self::sparse(capacity);
        entries.into_iter().for_each(|(key, value)| drop(cache.put(key, value)));
        Some(cache)
    }
}
