package picket;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;

/** Passes results on to the program. The library's own futures fail only with its exceptions. */
final class Futures {
    private Futures() {}

    static <T> boolean complete(CompletableFuture<T> future, T value, Throwable failure) {
        return failure == null ? future.complete(value) : future.completeExceptionally(failure);
    }

    static <T> T await(CompletableFuture<T> future) throws InterruptedException {
        try {
            return future.get();
        } catch (ExecutionException e) {
            throw here(e.getCause());
        }
    }

    /** Leaves an interruption pending. */
    static <T> T join(CompletableFuture<T> future) {
        try {
            return future.join();
        } catch (CompletionException e) {
            throw here(e.getCause());
        }
    }

    /** Returns a copy whose dependants cannot hold up the library's threads. */
    static <T> CompletableFuture<T> publish(CompletableFuture<T> future) {
        CompletableFuture<T> copy = new CompletableFuture<>();
        future.whenCompleteAsync((value, failure) -> complete(copy, value, failure), Loop.POOL);
        return copy;
    }

    /**
     * The stack of the thread that read the reply would tell the program nothing. And
     * try-with-resources cannot take the same exception twice.
     */
    private static PicketException here(Throwable failure) {
        return ((PicketException) failure).copy();
    }
}
