//! Amounts of resources.

use std::collections::BTreeMap;
use std::fmt;

/// Amounts of cpu, memory, named extras and devices.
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
    named: BTreeMap<String, Named>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Named {
    Extra(u64),
    Devices { count: u32, thousandths: u32 },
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

    /// Sets the amount of a named resource, in a unit of the host's choice. In a cluster whose workers
    /// have [devices](Self::with_devices) of that name, it asks for so many whole ones.
    pub fn with_extra(self, name: impl Into<String>, amount: u64) -> Self {
        self.with_named(name.into(), (amount > 0).then_some(Named::Extra(amount)))
    }

    /// Sets a number of whole devices, such as GPUs. Unlike an extra's units they are told apart: a
    /// [cluster](crate::cluster) says which ones a slot has. It replaces an extra of the same name.
    pub fn with_devices(self, name: impl Into<String>, count: u32) -> Self {
        self.with_device_shares(name, count, 1000)
    }

    /// Sets so many `thousandths` of each of `count` different devices. A cluster refuses more than
    /// 1,000 of each, and cannot serve devices from a worker that has an extra of that name instead.
    pub fn with_device_shares(self, name: impl Into<String>, count: u32, thousandths: u32) -> Self {
        let devices = Named::Devices { count, thousandths };
        self.with_named(name.into(), (count > 0 && thousandths > 0).then_some(devices))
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
        self.named.iter().filter_map(|(name, named)| match *named {
            Named::Extra(amount) => Some((name.as_str(), amount)),
            Named::Devices { .. } => None,
        })
    }

    /// Each kind of device, in the order of their names: how many, and the thousandths of each.
    pub fn devices(&self) -> impl Iterator<Item = (&str, u32, u32)> {
        self.named.iter().filter_map(|(name, named)| match *named {
            Named::Devices { count, thousandths } => Some((name.as_str(), count, thousandths)),
            Named::Extra(_) => None,
        })
    }

    fn with_named(mut self, name: String, named: Option<Named>) -> Self {
        match named {
            Some(named) => self.named.insert(name, named),
            None => self.named.remove(&name),
        };
        self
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
        for (name, named) in &self.named {
            write!(f, ", {} ", name.escape_debug())?;
            match *named {
                Named::Extra(amount) => write!(f, "{amount}")?,
                Named::Devices { count, thousandths: 1000 } => write!(f, "{count}")?,
                Named::Devices { count, thousandths } => {
                    write!(f, "{count} x {}", f64::from(thousandths) / 1000.0)?
                }
            }
        }
        Ok(())
    }
}
