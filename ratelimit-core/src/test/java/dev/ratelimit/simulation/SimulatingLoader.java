package dev.ratelimit.simulation;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Modifier;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.asm.ClassReader;
import org.springframework.asm.ClassVisitor;
import org.springframework.asm.ClassWriter;
import org.springframework.asm.Handle;
import org.springframework.asm.MethodVisitor;
import org.springframework.asm.Opcodes;
import org.springframework.asm.SpringAsmInfo;
import org.springframework.asm.Type;

/**
 * Loads a copy of the limiter and of Caffeine whose clock, chance and threads are simulated. Each call of a JDK method that
 * {@link SimulatedJdk} has too goes there, and each thread pool becomes a {@link SimulatedExecutor}. So production code needs no
 * parameter that only a test would use.
 */
final class SimulatingLoader extends ClassLoader {
    private static final List<String> REWRITTEN = List.of("dev.ratelimit.", "com.github.benmanes.caffeine.");

    private static final Set<String> POOLS =
            Set.of("java/util/concurrent/ScheduledThreadPoolExecutor", "java/util/concurrent/ThreadPoolExecutor");
    private static final String EXECUTOR = Type.getInternalName(SimulatedExecutor.class);
    private static final Set<String> REPLACEMENTS = Stream.of(SimulatedJdk.class.getDeclaredMethods())
            .filter(method -> Modifier.isPublic(method.getModifiers()))
            .map(method -> method.getName() + Type.getMethodDescriptor(method))
            .collect(Collectors.toSet());

    SimulatingLoader() {
        super(SimulatingLoader.class.getClassLoader());
    }

    /** The copy is of another class than the original, so it can be used only through an interface of the JDK's. */
    @SuppressWarnings("unchecked")
    <T> T newCopyOf(Class<? extends T> type) throws ReflectiveOperationException {
        return (T) loadClass(type.getName()).getConstructor().newInstance();
    }

    @Override
    protected synchronized Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (REWRITTEN.stream().noneMatch(name::startsWith)) {
            return super.loadClass(name, resolve);
        }
        Class<?> loaded = findLoadedClass(name);
        if (loaded != null) {
            return loaded;
        }
        try (InputStream file = getResourceAsStream(name.replace('.', '/') + ".class")) {
            if (file == null) {
                throw new ClassNotFoundException(name);
            }
            byte[] code = name.startsWith(getClass().getPackageName()) ? file.readAllBytes() : rewrite(file);
            return defineClass(name, code, 0, code.length);
        } catch (IOException e) {
            throw new ClassNotFoundException(name, e);
        }
    }

    private static byte[] rewrite(InputStream file) throws IOException {
        ClassWriter writer = new ClassWriter(0);
        ClassVisitor rewriter = new ClassVisitor(SpringAsmInfo.ASM_VERSION, writer) {
            @Override
            public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
                return new Redirections(super.visitMethod(access, name, type, signature, thrown));
            }
        };
        new ClassReader(file).accept(rewriter, 0);
        return writer.toByteArray();
    }

    /** An instance's method is replaced by a static one that takes the instance first. Null if the method stays. */
    private static String replacementOf(String owner, String name, String type, boolean isStatic) {
        String staticType = isStatic ? type : "(L" + owner + ";" + type.substring(1);
        return owner.startsWith("java/") && REPLACEMENTS.contains(name + staticType) ? staticType : null;
    }

    private static final class Redirections extends MethodVisitor {
        private static final String JDK = Type.getInternalName(SimulatedJdk.class);

        Redirections(MethodVisitor next) {
            super(SpringAsmInfo.ASM_VERSION, next);
        }

        @Override
        public void visitTypeInsn(int opcode, String type) {
            super.visitTypeInsn(opcode, opcode == Opcodes.NEW && POOLS.contains(type) ? EXECUTOR : type);
        }

        @Override
        public void visitMethodInsn(int opcode, String owner, String name, String type, boolean isInterface) {
            String replacement = replacementOf(owner, name, type, opcode == Opcodes.INVOKESTATIC);
            if (replacement != null) {
                super.visitMethodInsn(Opcodes.INVOKESTATIC, JDK, name, replacement, false);
            } else {
                boolean makesPool = name.equals("<init>") && POOLS.contains(owner);
                super.visitMethodInsn(opcode, makesPool ? EXECUTOR : owner, name, type, isInterface);
            }
        }

        /** For a method reference, such as {@code CompletableFuture::join}. */
        @Override
        public void visitInvokeDynamicInsn(String name, String type, Handle factory, Object... arguments) {
            for (int i = 0; i < arguments.length; i++) {
                if (arguments[i] instanceof Handle target) {
                    boolean isStatic = target.getTag() == Opcodes.H_INVOKESTATIC;
                    String replacement = replacementOf(target.getOwner(), target.getName(), target.getDesc(), isStatic);
                    arguments[i] = replacement == null
                            ? target
                            : new Handle(Opcodes.H_INVOKESTATIC, JDK, target.getName(), replacement, false);
                }
            }
            super.visitInvokeDynamicInsn(name, type, factory, arguments);
        }
    }
}
