/* make install and make deb, from a copy of the checkout, into scratch directories alone. */
#include <sys/stat.h>
#include <unistd.h>

#include "support/support.h"

static const char client_source[] =
    "#include <picket.h>\n"
    "int main(int argc, char **argv) {\n"
    "    struct picket *client;\n"
    "    struct picket_lock *lock;\n"
    "    return picket_open(&(struct picket_options){.servers = argv[argc - 1]}, &client) ||\n"
    "           picket_acquire(client, \"c\", &(struct picket_acquire_options){0}, &lock) ||\n"
    "           picket_release(lock, 0);\n"
    "}\n";

/* Runs a command in the scratch directory, out of reach of the make that runs the tests. */
static const char *shell(const char *command)
{
    return child_must_run(
        &(struct child_options){.argv = ARGS("sh", "-ec", command),
                                .env = ARGS("MAKEFLAGS", "MAKELEVEL", "BUILD", "PREFIX", "DESTDIR"),
                                .directory = scratch_path(".")});
}

/* The objects come along, so that nothing is compiled again. */
static void copy_checkout(void)
{
    (void)umask(022);
    (void)shell("mkdir -p checkout/build/obj");
    (void)MUST_RUN("cp", "-a", "Makefile", "conf", "include", "man", "scripts", "src", "systemd",
                   scratch_path("checkout"));
    (void)MUST_RUN("cp", "-a", built_path("obj/src"), scratch_path("checkout/build/obj"));
}

static void run_unprivileged(const char *const *argv)
{
    (void)child_must_run(&(struct child_options){.argv = argv, .unprivileged = true});
}

/* Starts the installed daemon on the installed settings, and takes a lock. Returns its address. */
static const char *lock_as_a_user(const char *programs, const char *settings)
{
    const char *address = formatted("127.0.0.1:%d", free_port());
    const char *home = scratch_directory("home");
    struct child *daemon;

    ck_assert_int_eq(chmod(home, 0777), 0);
    daemon = child_start(&(struct child_options){
        .argv = ARGS(formatted("%s/picketd", programs), "-c", settings, "--listen", address),
        .env = ARGS(formatted("HOME=%s", home), "XDG_STATE_HOME", "STATE_DIRECTORY"),
        .unprivileged = true});
    child_await(daemon, address);
    run_unprivileged(
        ARGS(formatted("%s/picket", programs), "--server", address, "run", "k", "--", "true"));
    ck_assert_int_eq(access(formatted("%s/.local/state/picket/redis", home), F_OK), 0);
    return address;
}

START_TEST(an_installation_works_without_the_checkout)
{
    const char *address;

    copy_checkout();
    (void)shell("umask 077; mkdir -m 755 prefix; make -C checkout install PREFIX=$PWD/prefix");
    (void)shell("rm -r checkout");
    address =
        lock_as_a_user(scratch_path("prefix/bin"), scratch_path("prefix/etc/picket/picketd.yaml"));

    (void)scratch_file("client.c", client_source);
    (void)shell("export PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig\n"
                "cc -o shared client.c $(pkg-config --cflags --libs picket)\n"
                "rm prefix/lib/libpicket.so\n"
                "cc -o static client.c $(pkg-config --static --cflags --libs picket)");
    run_unprivileged(ARGS(scratch_path("shared"), address));
    (void)shell("rm prefix/lib/libpicket.so.0");
    run_unprivileged(ARGS(scratch_path("static"), address));

    assert_contains(read_whole_file(scratch_path("prefix/lib/systemd/system/picketd.service")),
                    formatted("ExecStart=%s -c %s\n", scratch_path("prefix/bin/picketd"),
                              scratch_path("prefix/etc/picket/picketd.yaml")));
}
END_TEST

#define STAGED(target) "make -s -C checkout " target " PREFIX=/usr DESTDIR=\"$PWD/a stage\"\n"
#define STAGED_FILES "cd 'a stage'; find . ! -type d"

START_TEST(uninstall_leaves_only_edited_settings)
{
    const char *const expected[] = {
        "./etc/picket/picketd.yaml",         "./usr/lib/systemd/system/picketd.socket",
        "./usr/lib/sysusers.d/picket.conf",  "./usr/share/bash-completion/completions/picket",
        "./usr/share/man/man1/picket.1",     "./usr/share/man/man5/picketd.yaml.5",
        "./usr/share/picket/conf/redis.acl", "./usr/share/picket/fence/",
    };
    const char *files;

    copy_checkout();
    files = shell(STAGED("install") STAGED_FILES);
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_contains(files, expected[i]);
    ck_assert_str_eq(shell("grep -rIl \"$PWD\" 'a stage' || true"), "");

    (void)shell(STAGED("uninstall"));
    ck_assert_str_eq(shell(STAGED_FILES), "");

    (void)shell(STAGED("install") "echo '# mine' >'a stage/etc/picket/picketd.yaml'");
    (void)shell(STAGED("install") STAGED("uninstall"));
    ck_assert_str_eq(shell(STAGED_FILES " -print -exec cat {} +"),
                     "./etc/picket/picketd.yaml\n# mine\n");
}
END_TEST

/* The scratch root has no other package, so the dependencies are checked separately. */
static void dpkg(const char *action)
{
    (void)shell(
        formatted("PATH=$PATH:/usr/sbin:/sbin fakeroot dpkg --root=$PWD/root --log=dpkg.log "
                  "--force-script-chrootless --force-depends %s",
                  action));
}

START_TEST(the_package_works_and_keeps_edited_settings)
{
    const char *settings = scratch_path("root/etc/picket/picketd.yaml");
    const char *depends;

    copy_checkout();
    (void)shell("make -C checkout deb; mv checkout/build/*.deb old.deb\n"
                "make -C checkout deb VERSION=999; mv checkout/build/*.deb new.deb\n"
                "rm -r checkout; mkdir -p root/var/lib/dpkg");
    depends = shell("dpkg-deb --field old.deb Depends");
    assert_contains(depends, "libhiredis");
    assert_contains(depends, "redis-tools");
    (void)shell("echo 'Source: x' >control\n"
                "dpkg-checkbuilddeps -I -d \"$(dpkg-deb --field old.deb Depends)\" control");

    dpkg("--install old.deb");
    assert_contains(read_whole_file(scratch_path("root/etc/passwd")), "picket:");
    (void)lock_as_a_user(scratch_path("root/usr/bin"), settings);

    write_whole_file(settings, "# mine\n");
    dpkg("--install new.deb");
    dpkg("--remove picket");
    ck_assert_str_eq(read_whole_file(settings), "# mine\n");
    dpkg("--purge picket");
    ck_assert_str_eq(shell("find root -name '*picket*'"), "");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("install", an_installation_works_without_the_checkout,
                    uninstall_leaves_only_edited_settings,
                    the_package_works_and_keeps_edited_settings);
}
