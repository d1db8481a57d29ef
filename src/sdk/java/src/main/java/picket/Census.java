package picket;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import picket.PicketConfig.Settings;

/**
 * Finds out whether the listed daemons share one store. If they did not, failing over would give a
 * lock two holders. It remembers each daemon's last answer, so that a conflict outlasts the silence
 * of one side. It blocks, and one thread uses it at a time.
 */
final class Census {
    private static final long STRAGGLER_WAIT = 100 * Loop.MILLISECOND;

    private final Settings settings;
    private final List<Server> servers;
    private final Map<Server, String> places = new HashMap<>();
    private final Map<Server, String> storeIds = new HashMap<>();
    private final Set<String> apart = new HashSet<>(); // pairs whose ids differed in two looks

    Census(Settings settings) {
        this.settings = settings;
        this.servers = settings.servers();
    }

    /** Is given a daemon's STATS, and how long it took to connect and get them. */
    void check(Server current, Json stats, long took) throws InterruptedException {
        if (servers.size() == 1) {
            return;
        }
        Set<String> first = look(Map.of(current, stats), took + STRAGGLER_WAIT);
        refuseConflicts();
        if (!first.isEmpty()) {
            // Daemons learn of a new store one after the other, so one look proves nothing.
            TimeUnit.SECONDS.sleep(1);
            first.retainAll(look(Map.of(), took + Loop.SECOND));
            apart.addAll(first);
            refuseConflicts();
        }
    }

    /** Asks the daemons that have not answered yet. Returns the pairs whose store ids differ. */
    private Set<String> look(Map<Server, Json> answered, long time) {
        Map<Server, CompletableFuture<Json>> answers = new HashMap<>();
        for (Server server : servers) {
            answers.put(server,
                answered.containsKey(server)
                    ? CompletableFuture.completedFuture(answered.get(server))
                    : visit(server, time));
        }
        Set<String> differing = new HashSet<>();
        Set<Server> identified = new HashSet<>();
        for (Server server : servers) {
            if (note(server, answers.get(server).join())) {
                identified.stream()
                    .filter(other -> !storeIds.get(other).equals(storeIds.get(server)))
                    .forEach(other -> differing.add(pair(other, server)));
                identified.add(server);
            }
        }
        return differing;
    }

    private CompletableFuture<Json> visit(Server server, long time) {
        return Transport.open(settings, server, time).handle((greeting, failure) -> {
            if (failure != null) {
                return Json.parse("{}");
            }
            greeting.transport().close();
            return greeting.stats();
        });
    }

    /** Returns whether it gave its store's id, which it cannot while Redis is out of reach. */
    private boolean note(Server server, Json stats) {
        String namespace = stats.get("namespace").text();
        String id = stats.get("store_id").text();
        if (!namespace.isEmpty()) {
            places.put(
                server, "namespace " + namespace + ", database " + stats.get("database").text());
        }
        if (!id.isEmpty()) {
            storeIds.put(server, id);
        }
        return !id.isEmpty();
    }

    private String pair(Server a, Server b) {
        return a + " " + storeIds.get(a) + " " + b + " " + storeIds.get(b);
    }

    private void refuseConflicts() {
        for (Server a : servers) {
            for (Server b : servers) {
                if (places.containsKey(a) && places.containsKey(b)
                    && (!places.get(a).equals(places.get(b)) || apart.contains(pair(a, b)))) {
                    throw PicketException.invalid(a + " (" + places.get(a) + ") and " + b + " ("
                        + places.get(b)
                        + ") belong to different stores, so each could grant the same "
                        + "lock: list only daemons that share one Redis database and namespace");
                }
            }
        }
    }
}
