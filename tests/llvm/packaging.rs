//! The release archive and the Debian package, made of the command under test.

use crate::support::{Sandbox, project_file};

#[test]
#[ignore = "needs dpkg-dev, man-db and bash-completion"]
fn the_packages_install_a_command_with_its_manual_and_completions() {
    let sandbox = Sandbox::with_library();
    let script = project_file("packaging/build");
    sandbox.sh(&format!("'{}' --binary $MEMPROF --output dist", script.display()));
    sandbox.sh("cd dist; sha256sum --check *.deb.sha256 *.tar.gz.sha256");

    let field = |name: &str| sandbox.sh(&format!("dpkg-deb --field dist/*.deb {name}")).stdout;
    assert_eq!(field("Version").trim(), env!("CARGO_PKG_VERSION"));
    assert_eq!(field("Architecture"), sandbox.sh("dpkg --print-architecture").stdout);
    assert!(field("Depends").contains("libc6 (>= 2."));

    // With a copy of this machine's list of packages, dpkg checks the dependencies too.
    sandbox.sh(r#"
        mkdir -p root/var/lib/dpkg/{info,updates}
        dpkg-query --status libc6 libgcc-s1 >root/var/lib/dpkg/status
        PATH=$PATH:/usr/sbin:/sbin dpkg --root="$PWD/root" --log=dpkg.log --force-not-root \
            --path-include='*' --install dist/*.deb
        test -s root/usr/share/doc/memprof-db/copyright
        test -s root/usr/share/zsh/vendor-completions/_memprof-db
        test -s root/usr/share/fish/vendor_completions.d/memprof-db.fish
    "#);
    let licenses = sandbox.text("root/usr/share/doc/memprof-db/THIRD-PARTY-LICENSES");
    for linked in ["== rusqlite v", "== clap v", "./zstd/LICENSE", "Permission is hereby granted"] {
        assert!(licenses.contains(linked), "{linked}");
    }
    assert!(!licenses.contains("== cc v"), "a tool of the build is not linked in");
    let installed = |script: &str| sandbox.sh(&format!("PATH=$PWD/root/usr/bin:$PATH; {script}"));
    installed("memprof-db ingest monday --binary library; memprof-db record -- ls");
    assert_eq!(sandbox.value("SELECT profiler FROM runs WHERE program = 'ls'"), "builtin");

    let manual = |page: &str| installed(&format!("man -M root/usr/share/man {page}")).stdout;
    assert!(manual("memprof-db-check").contains("--max-growth"));
    assert!(manual("memprof-db-label-add").contains("KEY=VALUE"));
    let front_page = manual("memprof-db");
    let pages = Vec::from_iter(front_page.lines().filter_map(|it| it.trim().strip_suffix("(1)")));
    assert!(pages.len() > 25, "{front_page}");
    for page in pages.iter().filter(|page| !page.contains(' ')) {
        assert!(sandbox.path(&format!("root/usr/share/man/man1/{page}.1.gz")).exists(), "{page}");
    }

    let completed = installed(
        r#"
        set +eu
        source /usr/share/bash-completion/bash_completion
        XDG_DATA_DIRS=$PWD/root/usr/share _completion_loader memprof-db
        function=$(complete -p memprof-db | sed 's/.*-F \([^ ]*\).*/\1/')
        COMP_WORDS=(memprof-db check --max-g) COMP_CWORD=2
        "$function" memprof-db --max-g check
        echo "${COMPREPLY[@]}"
        "#,
    );
    assert_eq!(completed.stdout, "--max-growth\n");

    let unpacked = sandbox.sh("mkdir local; tar -xf dist/*.tar.gz -C local --strip-components=1
         test -s local/share/man/man1/memprof-db-top.1.gz
         test -s local/share/doc/memprof-db/THIRD-PARTY-LICENSES
         local/bin/memprof-db --version");
    assert_eq!(unpacked.stdout.trim(), concat!("memprof-db ", env!("CARGO_PKG_VERSION")));
}
