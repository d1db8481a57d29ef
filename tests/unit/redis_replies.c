/* Reading what Redis says of itself: INFO, CLUSTER NODES and error replies. */
#include "discovery/cluster_view.h"
#include "discovery/info.h"
#include "discovery/refusal.h"
#include "support/support.h"

START_TEST(info_lists_replicas_and_knows_a_missing_id)
{
    struct text info = TEXT("# Replication\r\nrole:master\r\nconnected_slaves:3\r\n"
                            "slave0:ip=10.0.0.2,port=6379,state=online,offset=9,lag=0\r\n"
                            "slave1:ip=fd00::3,port=6380,state=wait_bgsave,offset=0,lag=0\r\n"
                            "slave2:ip=two words,port=1,state=online\r\n"
                            "slave_priority:100\r\nmaster_replid:abc\r\n"
                            "master_replid2:0000000000000000000000000000000000000000\r\n");
    struct redis_facts facts;

    info_read_replicas(info, &facts);
    info_read_replication(info, &facts.primary);
    ck_assert(info_is_primary(info));
    ck_assert_str_eq(facts.primary.replid, "abc");
    ck_assert_str_eq(facts.primary.previous_replid, "");
    ck_assert_uint_eq(facts.replica_count, 2);
    ck_assert_uint_eq(facts.unlisted_replicas, 1);
    ck_assert_str_eq(facts.replicas[0].address, "10.0.0.2:6379");
    ck_assert_str_eq(facts.replicas[1].address, "fd00::3:6380");
    ck_assert(facts.replicas[0].online && !facts.replicas[1].online);
}
END_TEST

START_TEST(live_replicas_at_one_address_count_each_but_a_dead_connection_does_not)
{
    struct redis_facts facts;

    info_read_replicas(TEXT("slave0:ip=10.0.0.2,port=6379,state=online,offset=1,lag=30\r\n"
                            "slave1:ip=10.0.0.2,port=6379,state=online,offset=9,lag=0\r\n"),
                       &facts);
    ck_assert_str_eq(facts.replicas[0].address, facts.replicas[1].address);
    ck_assert(!facts.replicas_share_address);
    info_read_replicas(TEXT("slave0:ip=10.0.0.2,port=6379,state=online,offset=9,lag=1\r\n"
                            "slave1:ip=10.0.0.2,port=6379,state=online,offset=9,lag=0\r\n"
                            "slave2:ip=10.0.0.2,port=6379,state=online,offset=9,lag=0\r\n"),
                       &facts);
    ck_assert_str_eq(facts.replicas[0].address, "10.0.0.2:6379");
    ck_assert_str_eq(facts.replicas[1].address, "10.0.0.2:6379#2");
    ck_assert_str_eq(facts.replicas[2].address, "10.0.0.2:6379#3");
    ck_assert(facts.replicas_share_address);
}
END_TEST

START_TEST(replicas_that_do_not_fit_are_still_counted)
{
    const char *info = "";
    struct redis_facts facts;

    for (int i = 0; i < REDIS_REPLICAS_MAX + 3; i++)
        info = formatted("%sslave%d:ip=10.0.0.%d,port=6379,state=online\r\n", info, i, i);
    info_read_replicas(text_of(info), &facts);
    ck_assert_uint_eq(facts.replica_count, REDIS_REPLICAS_MAX);
    ck_assert_uint_eq(facts.unlisted_replicas, 3);
}
END_TEST

START_TEST(memory_is_counted_as_redis_counts_it_against_its_limit)
{
    struct redis_facts facts;

    info_read_memory(TEXT("used_memory:900\r\nused_memory_rss:5\r\nmaxmemory:2000\r\n"
                          "maxmemory_policy:allkeys-lru\r\nmem_not_counted_for_evict:200\r\n"),
                     &facts);
    ck_assert(facts.used_memory == 700 && facts.max_memory == 2000 && facts.evicts);
    info_read_memory(TEXT("maxmemory_policy:volatile-lru\r\nmem_not_counted_for_evict:1\r\n"),
                     &facts);
    ck_assert(facts.used_memory == 0 && facts.max_memory == 0 && !facts.evicts);
}
END_TEST

static const struct {
    const char *error;
    enum redirect kind;
    const char *target;
} redirections[] = {
    {"MOVED 7 10.0.0.2:6380", REDIRECT_MOVED, "10.0.0.2:6380"},
    {"ASK 7 fd00::3:6380", REDIRECT_ASK, "[fd00::3]:6380"},
    {"MOVED 7 :6380", REDIRECT_MOVED, "asked:6380"},
    {"MOVED 7 ?:6380", REDIRECT_NONE, "asked:1"},
    {"MOVED 7 other:65536", REDIRECT_NONE, "asked:1"},
    {"MOVED", REDIRECT_NONE, "asked:1"},
    {"ERR 7 other:6380", REDIRECT_NONE, "asked:1"},
};

START_TEST(a_redirection_names_the_next_node)
{
    struct endpoint target = {.host = "asked", .port = 1};
    char text[ADDRESS_TEXT_MAX];

    ck_assert_int_eq(refusal_redirect(redirections[_i].error, &target), redirections[_i].kind);
    ck_assert_str_eq(endpoint_format(&target, text), redirections[_i].target);
}
END_TEST

START_TEST(an_explanation_holds_no_arguments_and_only_plain_text)
{
    char why[CAUSE_MAX];

    refusal_explain(why, "ERR unknown command 'x\x1b\xff', with args beginning with: 'id'", false);
    assert_contains(why, "(ERR unknown command 'x?\?')");
}
END_TEST

#define NODES                                                                                      \
    "a 10.0.0.1:1@2 myself,master - 0 0 5 connected 0-99 200 [300-<-b] [50->-b]\n"                 \
    "b 10.0.0.2:1@2,b.internal,shard-id=x master - 0 0 6 connected 100-199 201-16383\n"            \
    "c 10.0.0.3:1@2,,shard-id=y slave a 0 0 5 connected\n"                                         \
    "d 10.0.0.4:1@2 slave b 0 0 6 connected\n"                                                     \
    "e 10.0.0.5:1@2 master,fail - 0 0 2 disconnected\n"                                            \
    "f :0@0 master,noaddr - 0 0 1 disconnected\n"

static const struct {
    unsigned slot;
    bool owns;
    bool importing;
} slots[] = {
    {0, true, false},    {50, true, false},  {99, true, false},
    {100, false, false}, {200, true, false}, {300, false, true},
};

START_TEST(a_node_owns_imports_or_lacks_a_slot)
{
    struct cluster_view view;

    cluster_read(&view, TEXT(NODES), slots[_i].slot);
    ck_assert_int_eq(cluster_owns(&view), slots[_i].owns);
    ck_assert_int_eq(view.importing, slots[_i].importing);
    ck_assert_uint_eq(view.shard_size, 2);
    ck_assert_uint_eq(view.neighbour_count, 2);
    ck_assert_str_eq(view.neighbours[0].host, "10.0.0.3");
    ck_assert_str_eq(view.neighbours[1].host, "b.internal");
}
END_TEST

START_TEST(only_a_later_claim_of_another_node_outdates_a_view)
{
    struct cluster_view view;

    cluster_read(&view, TEXT(NODES), 0);
    ck_assert(cluster_is_outdated(&view, &(struct slot_owner){"c", 7}));
    ck_assert(!cluster_is_outdated(&view, &(struct slot_owner){"e", 2}));
    ck_assert(!cluster_is_outdated(&view, &(struct slot_owner){"a", 7}));
    ck_assert(!cluster_is_outdated(&view, &(struct slot_owner){"", 0}));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("redis_replies", info_lists_replicas_and_knows_a_missing_id,
                            live_replicas_at_one_address_count_each_but_a_dead_connection_does_not,
                            replicas_that_do_not_fit_are_still_counted,
                            memory_is_counted_as_redis_counts_it_against_its_limit,
                            an_explanation_holds_no_arguments_and_only_plain_text,
                            only_a_later_claim_of_another_node_outdates_a_view);

    suite_add_loop(suite, a_redirection_names_the_next_node, COUNT_OF(redirections));
    suite_add_loop(suite, a_node_owns_imports_or_lacks_a_slot, COUNT_OF(slots));
    return suite;
}
