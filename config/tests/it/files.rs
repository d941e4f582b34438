use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};

use perennial_config::{Config, Home, MAX_TEXT_BYTES, read_text, write_atomic};

#[test]
fn a_new_home_is_private_and_needs_no_files() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path().join("new"));
    home.create().unwrap();

    assert_eq!(fs::metadata(home.root()).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(home.agents().unwrap(), ["main"]);
    assert_eq!(Config::load(&home).unwrap().limits.steps, 90);
}

#[test]
fn a_profile_is_a_name_and_not_a_path() {
    assert!(Home::locate(Some("work")).unwrap().root().ends_with("profiles/work"));
    assert!(Home::locate(Some("../work")).is_err());
}

#[test]
fn replacing_a_file_keeps_its_link_and_mode() {
    let folder = tempfile::tempdir().unwrap();
    let [link, real] = ["link", "real"].map(|name| folder.path().join(name));
    symlink("real", &link).unwrap();
    write_atomic(&link, "one").unwrap();
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();

    write_atomic(&link, "two").unwrap();

    assert!(link.is_symlink());
    assert_eq!(read_text(&real).unwrap().unwrap(), "two");
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn what_is_not_text_of_a_sane_size_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    assert_eq!(read_text(&path).unwrap(), None);
    fs::write(&path, b"caf\xe9").unwrap();
    assert_eq!(read_text(&path).unwrap_err().kind(), ErrorKind::InvalidData);
    File::create(&path).unwrap().set_len(MAX_TEXT_BYTES + 1).unwrap();
    assert_eq!(read_text(&path).unwrap_err().kind(), ErrorKind::FileTooLarge);
}
