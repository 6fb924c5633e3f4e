//! What a slot has, or what a request needs.

use std::collections::BTreeMap;
use std::fmt;

/// Amounts of cpu, memory and named extras.
///
/// ```
/// use slotwheel::{Profile, Resources};
///
/// let gpu = Resources::new().with_cpu_millis(4000).with_heap_bytes(8 << 30).with_extra("gpu", 1);
/// assert_eq!((gpu.cpu_millis(), gpu.heap_bytes(), gpu.network_bytes()), (4000, 8 << 30, 0));
/// assert!(gpu.extras().eq([("gpu", 1)]));
/// assert_eq!(Profile::from(gpu).to_string(), "cpu 4, heap 8 GiB, gpu 1");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[must_use]
pub struct Resources {
    cpu_millis: u64,
    /// Bytes, in the order of [`MEMORY_KINDS`].
    memory: [u64; 4],
    /// Holds no zero, so that equal amounts compare equal.
    extras: BTreeMap<String, u64>,
}

const MEMORY_KINDS: [&str; 4] = ["heap", "off-heap", "managed", "network"];

impl Resources {
    /// Nothing of anything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the cpu, in thousandths of a core.
    pub fn with_cpu_millis(mut self, millis: u64) -> Self {
        self.cpu_millis = millis;
        self
    }

    /// Sets the heap memory. An engine with one kind of memory needs only this one.
    pub fn with_heap_bytes(self, bytes: u64) -> Self {
        self.with_memory(0, bytes)
    }

    /// Sets the off-heap memory.
    pub fn with_off_heap_bytes(self, bytes: u64) -> Self {
        self.with_memory(1, bytes)
    }

    /// Sets the memory that the engine manages itself.
    pub fn with_managed_bytes(self, bytes: u64) -> Self {
        self.with_memory(2, bytes)
    }

    /// Sets the memory for network buffers.
    pub fn with_network_bytes(self, bytes: u64) -> Self {
        self.with_memory(3, bytes)
    }

    /// Sets the amount of a named resource, in a unit of the host's choice.
    pub fn with_extra(mut self, name: impl Into<String>, amount: u64) -> Self {
        match amount {
            0 => self.extras.remove(&name.into()),
            _ => self.extras.insert(name.into(), amount),
        };
        self
    }

    /// The cpu, in thousandths of a core.
    pub fn cpu_millis(&self) -> u64 {
        self.cpu_millis
    }

    /// The heap memory.
    pub fn heap_bytes(&self) -> u64 {
        self.memory[0]
    }

    /// The off-heap memory.
    pub fn off_heap_bytes(&self) -> u64 {
        self.memory[1]
    }

    /// The memory that the engine manages itself.
    pub fn managed_bytes(&self) -> u64 {
        self.memory[2]
    }

    /// The memory for network buffers.
    pub fn network_bytes(&self) -> u64 {
        self.memory[3]
    }

    /// The named resources that are not zero, in the order of their names.
    pub fn extras(&self) -> impl Iterator<Item = (&str, u64)> {
        self.extras.iter().map(|(name, &amount)| (name.as_str(), amount))
    }

    fn with_memory(mut self, kind: usize, bytes: u64) -> Self {
        self.memory[kind] = bytes;
        self
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cpu {}", self.cpu_millis as f64 / 1000.0)?;
        for (kind, bytes) in MEMORY_KINDS.iter().zip(self.memory) {
            if bytes > 0 {
                let step = (bytes.trailing_zeros() / 10).min(4);
                let unit = ["B", "KiB", "MiB", "GiB", "TiB"][step as usize];
                write!(f, ", {kind} {} {unit}", bytes >> (10 * step))?;
            }
        }
        for (name, amount) in &self.extras {
            write!(f, ", {} {amount}", name.escape_debug())?;
        }
        Ok(())
    }
}

/// The shape of a slot or of a requirement.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Profile {
    /// A requirement that every slot fits. No slot has this profile.
    #[default]
    Unknown,
    /// A slot that fits every requirement.
    Any,
    /// Exactly these resources.
    Concrete(Resources),
}

impl From<Resources> for Profile {
    fn from(resources: Resources) -> Self {
        Self::Concrete(resources)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("unknown"),
            Self::Any => f.write_str("any"),
            Self::Concrete(resources) => resources.fmt(f),
        }
    }
}
