//! The reader and the packer of the example `pack`.

#[path = "../../examples/pack/packer.rs"]
mod packer;
#[path = "../../examples/pack/trace.rs"]
mod trace;

use slotwheel::cluster::Unstranded;

use packer::Packer;
use trace::{GPU, Row, Task};

const TASKS: &str = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n";

fn read<R: Row>(text: &str) -> Result<Vec<R>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    trace::read(file.path())
}

#[test]
fn it_places_what_fits_and_skips_the_rest() {
    let workers =
        "SN,cpu_milli,memory_mib,GPU,model\nt4,8000,100,1,T4\n \na10,8000,100,2,A10\n,,,,\n";
    let mut packer = Packer::new(&read(workers).unwrap(), Unstranded::new()).unwrap();
    let cases = [
        ("share,1000,1,1,600,T4|P100", Some(("t4", vec![0]))),
        ("too large a share,1000,1,1,600,T4", None),
        ("no such model,1000,1,1,100,V100", None),
        ("too many,1000,1,4,1000,", None),
        ("pair,1000,1,2,1000,", Some(("a10", vec![0, 1]))),
        ("the rest,7000,1,1,400,", Some(("t4", vec![0]))),
        ("no gpu,1000,1,0,0,", Some(("a10", vec![]))),
    ];
    for (row, wanted) in cases {
        let task = read::<Task>(&format!("{TASKS}{row}")).unwrap().remove(0);
        let lease = packer.place(&task).unwrap();
        let found = lease.map(|it| (it.worker_id().as_str(), it.payload().devices(GPU).to_vec()));
        assert_eq!(found, wanted, "{row}");
    }
}

#[test]
fn a_bad_file_gets_the_cause() {
    let cases = [
        ("name,cpu_milli\n".into(), "no column \"memory_mib\""),
        (format!("{TASKS}a,1,1,0,0,\nb,1,1,1,1001,"), "line 3: gpu_milli"),
        (format!("{TASKS}a,many,1,0,0,"), "line 2: cpu_milli cannot be \"many\""),
        (format!("{TASKS}a,1,1,1,500"), "line 2: it has 5 cells"),
    ];
    for (text, cause) in cases {
        let message = read::<Task>(&text).err().unwrap();
        assert!(message.contains(cause), "{message}");
    }
}
