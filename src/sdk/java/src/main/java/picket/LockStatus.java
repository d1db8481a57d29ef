package picket;

import java.util.List;

/**
 * Who holds a lock.
 *
 * @param holders the oldest 100
 */
public record LockStatus(String name, List<Holder> holders, int holderCount, int waiterCount) {
    /**
     * One lease on a lock.
     *
     * @param kind exclusive, shared or semaphore
     * @param revoked it has been told to stop
     * @param ended it has gone, while its minimum hold goes on
     */
    public record Holder(long token, String owner, String user, String kind, int slot,
        boolean revoked, boolean ended) {}

    static LockStatus of(Json report) {
        return new LockStatus(report.get("name").text(),
            report.get("holders").elements().stream().map(LockStatus::holder).toList(),
            (int) report.get("holder_count").number(), (int) report.get("waiter_count").number());
    }

    private static Holder holder(Json lease) {
        return new Holder(lease.get("token").number(), lease.get("owner").text(),
            lease.get("user").text(), lease.get("kind").text(), (int) lease.get("slot").number(),
            lease.get("revoked").isTrue(), lease.get("ended").isTrue());
    }
}
