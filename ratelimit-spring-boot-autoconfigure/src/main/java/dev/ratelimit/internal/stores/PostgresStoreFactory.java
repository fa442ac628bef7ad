package dev.ratelimit.internal.stores;

import dev.ratelimit.internal.batch.Server;
import dev.ratelimit.internal.billing.BillingStore;
import dev.ratelimit.internal.billing.postgres.PostgresStatementTable;
import dev.ratelimit.internal.failure.StoreProblems;
import dev.ratelimit.internal.host.ApplicationDatabase;
import dev.ratelimit.internal.insight.postgres.PostgresSummaries;
import dev.ratelimit.internal.postgres.Background;
import dev.ratelimit.internal.postgres.CommitChecker;
import dev.ratelimit.internal.postgres.Database;
import dev.ratelimit.internal.postgres.PostgresChanges;
import dev.ratelimit.internal.postgres.PostgresHeartbeatStore;
import dev.ratelimit.internal.postgres.PostgresPartIndex;
import dev.ratelimit.internal.postgres.PostgresRecordIndex;
import dev.ratelimit.internal.postgres.PostgresServer;
import dev.ratelimit.internal.postgres.Sweeper;
import dev.ratelimit.internal.settings.Settings;
import dev.ratelimit.internal.shared.Heartbeat;
import dev.ratelimit.internal.shared.SharedStore;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.Verdict;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.IntSupplier;
import java.util.function.LongConsumer;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;

/** Builds the store over PostgreSQL, and starts each part after those that it uses. Loaded only if its module is there. */
final class PostgresStoreFactory {
    private PostgresStoreFactory() {}

    static OpenStore open(SharedStoreFactory shared, ConfigurableListableBeanFactory beans) {
        beans.getBean(OpenStores.Migrated.class);
        Settings settings = shared.settings();
        Database database = new ApplicationDatabase(settings.typed().postgres(), beans).find(settings.timeout());
        StoreProblems problems = new StoreProblems();
        List<LongConsumer> latencyListeners = new CopyOnWriteArrayList<>();
        PostgresServer server = shared.lifecycle()
                .run(new PostgresServer(
                        database,
                        shared.server(problems, latencyListeners),
                        shared.applicationClock(),
                        shared.dataLoss().warnings()));
        Server.awaitAtStartUp(server.firstAttempt());
        Background background = shared.lifecycle().run(new Background(database, server));
        shared.lifecycle().run(new Sweeper(background, problems));
        shared.lifecycle().run(new CommitChecker(background, server));
        PostgresHeartbeatStore heartbeats = new PostgresHeartbeatStore(background, settings.namespaceTag());
        Heartbeat heartbeat = shared.heartbeat(heartbeats, heartbeats::liveNodes, problems, beans);
        IntSupplier instances = shared.instances(heartbeat);

        SharedStore store = shared.store(server, new PostgresPartIndex(background), Verdict.Source.POSTGRES, instances);
        return new OpenStore(
                store,
                heartbeat.hosting(new PostgresChanges(background, settings.namespaceTag(), shared.applicationClock())),
                new StoreStatus("postgres", server::isDegraded, instances, problems::problem),
                shared.intervalClock(),
                latencyListeners,
                new PostgresSummaries(background),
                new BillingStore(
                        store,
                        new PostgresRecordIndex(background, shared.applicationClock()),
                        instances,
                        shared.storeClock(),
                        shared.intervalClock(),
                        heartbeat::earlierNodes,
                        server::isDegraded,
                        database.name(),
                        new PostgresStatementTable(background)),
                new CompletableFuture<>());
    }
}
