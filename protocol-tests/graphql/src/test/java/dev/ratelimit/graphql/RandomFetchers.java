package dev.ratelimit.graphql;

import graphql.GraphQLError;
import graphql.TrivialDataFetcher;
import graphql.execution.DataFetcherResult;
import graphql.schema.DataFetcher;
import graphql.schema.DataFetchingEnvironment;
import graphql.schema.GraphQLInterfaceType;
import graphql.schema.GraphQLList;
import graphql.schema.GraphQLNamedType;
import graphql.schema.GraphQLSchema;
import graphql.schema.GraphQLType;
import graphql.schema.GraphQLTypeUtil;
import graphql.schema.GraphQLUnionType;
import graphql.schema.TypeResolver;
import graphql.schema.idl.FieldWiringEnvironment;
import graphql.schema.idl.InterfaceWiringEnvironment;
import graphql.schema.idl.UnionWiringEnvironment;
import graphql.schema.idl.WiringFactory;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.dataloader.DataLoader;
import org.dataloader.DataLoaderFactory;
import org.dataloader.DataLoaderRegistry;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/**
 * Fetchers that keep their own record of the objects that they give. A value depends on the seed and its path alone.
 * What is asynchronous waits until the test runs it, so the seed decides the order.
 */
final class RandomFetchers implements WiringFactory {
    private record Thing(String type) {}

    private final long seed;
    private final SplittableRandom order;
    private final List<Runnable> waiting = new CopyOnWriteArrayList<>();
    private long given;
    private int lazyLists;

    RandomFetchers(long seed) {
        this.seed = seed;
        this.order = new SplittableRandom(seed);
    }

    long given() {
        return given;
    }

    int lazyLists() {
        return lazyLists;
    }

    boolean isBusy() {
        return !waiting.isEmpty();
    }

    void finishOne() {
        waiting.remove(order.nextInt(waiting.size())).run();
    }

    DataLoaderRegistry loaders() {
        DataLoader<Supplier<Object>, Object> loader = DataLoaderFactory.newDataLoader(
                keys -> later(() -> keys.stream().map(Supplier::get).toList()));
        return new DataLoaderRegistry().register("all", loader);
    }

    private <T> CompletableFuture<T> later(Supplier<T> value) {
        return CompletableFuture.supplyAsync(value, waiting::add);
    }

    @Override
    public boolean providesTypeResolver(InterfaceWiringEnvironment type) {
        return true;
    }

    @Override
    public boolean providesTypeResolver(UnionWiringEnvironment type) {
        return true;
    }

    @Override
    public TypeResolver getTypeResolver(InterfaceWiringEnvironment type) {
        return byName();
    }

    @Override
    public TypeResolver getTypeResolver(UnionWiringEnvironment type) {
        return byName();
    }

    private static TypeResolver byName() {
        return object ->
                object.getSchema().getObjectType(object.<Thing>getObject().type());
    }

    @Override
    public DataFetcher<?> getDefaultDataFetcher(FieldWiringEnvironment field) {
        String name =
                field.getParentType().getName() + field.getFieldDefinition().getName();
        if (randomAt(name).nextInt(5) == 0) {
            return (TrivialDataFetcher<Object>) property -> valueOf(property, randomAt(pathOf(property)));
        }
        return this::fetch;
    }

    private SplittableRandom randomAt(String place) {
        return new SplittableRandom(seed * 1_000_003 + place.hashCode());
    }

    private static String pathOf(DataFetchingEnvironment field) {
        return field.getExecutionStepInfo().getPath().toString();
    }

    private Object fetch(DataFetchingEnvironment field) {
        SplittableRandom random = randomAt(pathOf(field));
        Supplier<Object> value = () -> valueOf(field, random);
        return switch (random.nextInt(24)) {
            case 0 -> throw new IllegalStateException("Fails at once");
            case 1 ->
                later(() -> {
                    throw new IllegalStateException("Fails later");
                });
            case 2, 3, 4, 5 -> later(value);
            case 6, 7 -> Mono.fromFuture(() -> later(value));
            case 8, 9, 10, 11 ->
                Objects.requireNonNull(field.getDataLoader("all")).load(value);
            case 12 ->
                DataFetcherResult.newResult()
                        .data(value.get())
                        .error(GraphQLError.newError().message("In part").build())
                        .build();
            default -> value.get();
        };
    }

    private Object valueOf(DataFetchingEnvironment field, SplittableRandom random) {
        int size = field.getArgumentOrDefault("first", 1);
        return Optional.ofNullable(draw(field.getGraphQLSchema(), field.getFieldType(), size, random));
    }

    private @Nullable Object draw(GraphQLSchema schema, GraphQLType type, int size, SplittableRandom random) {
        if (random.nextInt(14) == 0) {
            return null;
        }
        if (GraphQLTypeUtil.unwrapNonNull(type) instanceof GraphQLList list) {
            return drawList(schema, list, size, random);
        }
        GraphQLNamedType named = GraphQLTypeUtil.unwrapAll(type);
        if (GraphQLTypeUtil.isLeaf(named)) {
            return true;
        }
        List<? extends GraphQLNamedType> types = named instanceof GraphQLUnionType union
                ? union.getTypes()
                : named instanceof GraphQLInterfaceType shared ? schema.getImplementations(shared) : List.of(named);
        given++;
        return new Thing(types.get(random.nextInt(types.size())).getName());
    }

    /** A list of lists has one object in each, so that it keeps to its size too. */
    private Object drawList(GraphQLSchema schema, GraphQLList list, int size, SplittableRandom random) {
        int length = random.nextBoolean() ? size : random.nextInt(size + 1);
        int form = random.nextInt(10);
        lazyLists += form < 2 ? 1 : 0;
        Stream<Optional<Object>> items = IntStream.range(0, length)
                .mapToObj(i -> Optional.ofNullable(draw(schema, list.getWrappedType(), 1, random.split())));
        return switch (form) {
            case 0 -> items;
            case 1 -> items.iterator();
            case 2 -> items.toArray();
            default -> items.toList();
        };
    }
}
