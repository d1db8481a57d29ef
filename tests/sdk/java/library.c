/* The Java library as its README presents it, and the tests that are written in Java. */
#include <stdlib.h>

#include "support/support.h"

/* Maven stays offline, and takes its plugins from Debian's packages. */
#define SETTINGS                                                                                   \
    "<settings><localRepository>%s</localRepository><mirrors><mirror><id>debian</id>"              \
    "<mirrorOf>*</mirrorOf><url>file:///usr/share/maven-repo</url></mirror></mirrors></settings>"

#define POM                                                                                        \
    "<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId>"                           \
    "<artifactId>shop</artifactId><version>1</version><properties>"                                \
    "<maven.compiler.source>17</maven.compiler.source>"                                            \
    "<maven.compiler.target>17</maven.compiler.target>"                                            \
    "</properties><dependencies>%s</dependencies></project>"

static const char *readme_example(const char *language)
{
    return MUST_RUN("sed", "-n", formatted("/^```%s/,/^```$/{/^```$/q;/^```/!p}", language),
                    "src/sdk/java/README.md");
}

static void maven(const char *settings, const char *project, const char *goal)
{
    struct child *build = child_start(&(struct child_options){
        .argv = ARGS("mvn", "--batch-mode", "--quiet", "--offline", "--lax-checksums",
                     "-Daether.offline.protocols=file", "--settings", settings, goal),
        .env = ARGS("MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"),
        .directory = project});

    AWAIT_WITHIN(3 * FIXTURE_PATIENCE, !child_running(build));
    ck_assert_int_eq(child_wait(build), 0);
}

START_TEST(a_new_project_installs_the_package_that_maven_builds)
{
    const char *repository = scratch_directory("repository");
    const char *settings = scratch_file("settings.xml", formatted(SETTINGS, repository));
    const char *library = scratch_directory("library"), *project = scratch_directory("project");
    const char *example = readme_example("java"), *output;
    struct picketd *daemon = picketd_start(NULL, NULL);
    int lines = 0;

    for (const char *at = example; *at != '\0'; at++)
        lines += *at == '\n';
    ck_assert_int_le(lines, 5);
    MUST_RUN("cp", "-r", "src/sdk/java/pom.xml", "src/sdk/java/src", library);
    maven(settings, library, "install");

    MUST_RUN("mkdir", "-p", formatted("%s/src/main/java", project));
    write_whole_file(formatted("%s/pom.xml", project), formatted(POM, readme_example("xml")));
    write_whole_file(formatted("%s/src/main/java/Shop.java", project),
                     formatted("import picket.*;\nclass Shop {\n"
                               "static void sell(long token) { System.out.print(token); }\n"
                               "public static void main(String[] args) throws Exception {\n%s}}",
                               example));
    maven(settings, project, "compile");

    setenv("PICKET_SERVER", daemon->address, 1);
    output = MUST_RUN("java", "-cp",
                      formatted("%s/target/classes:%s/picket/picket/" PICKET_VERSION
                                "/picket-" PICKET_VERSION ".jar",
                                project, repository),
                      "Shop");
    ck_assert_int_eq(strtoll(output, NULL, 10), picketd_stat(daemon, "last_token"));
    ck_assert_int_eq(picketd_stat(daemon, "releases"), 1);
}
END_TEST

START_TEST(threads_locks_and_futures_behave_as_in_java)
{
    setenv("PICKET_SERVER", picketd_start(NULL, NULL)->address, 1);
    MUST_RUN(built_path("tests/sdk/idioms-java"));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("java", a_new_project_installs_the_package_that_maven_builds,
                    threads_locks_and_futures_behave_as_in_java);
}
