package dev.ratelimit.threads;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.IllegalClassFormatException;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.List;
import org.pastalab.fray.instrumentation.agent.asm.ClassReader;
import org.pastalab.fray.instrumentation.agent.asm.ClassVisitor;
import org.pastalab.fray.instrumentation.agent.asm.ClassWriter;
import org.pastalab.fray.instrumentation.agent.asm.MethodVisitor;
import org.pastalab.fray.instrumentation.agent.asm.Opcodes;
import org.pastalab.fray.instrumentation.base.ApplicationCodeTransformer;
import org.pastalab.fray.instrumentation.base.visitors.TimeInstrumenter;

/**
 * Stands in for Fray's own agent, and differs in two ways. Threads switch at our plain fields too, or an unguarded
 * {@code n++} would pass. And the JDK's thread pools are made to repeat themselves: their timers read the simulated
 * clock, and they stay out of the JDK's registry of pools.
 */
public final class FrayAgent implements ClassFileTransformer {
    private static boolean isInstalled;

    private final ClassFileTransformer ours = new ApplicationCodeTransformer(true, List.of());
    private final ClassFileTransformer libraries = new ApplicationCodeTransformer(false, List.of());

    public static void premain(String arguments, Instrumentation jvm) {
        jvm.addTransformer(new FrayAgent());
        isInstalled = true;
    }

    static boolean isInstalled() {
        return isInstalled;
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] code)
            throws IllegalClassFormatException {
        if (name.startsWith("java/util/concurrent/ScheduledThreadPoolExecutor")
                || name.equals("jdk/internal/vm/SharedThreadContainer")) {
            ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
            new ClassReader(code).accept(new TimeInstrumenter(new WithoutRegistry(writer)), ClassReader.EXPAND_FRAMES);
            return writer.toByteArray();
        }
        return (name.startsWith("dev/ratelimit/") ? ours : libraries).transform(loader, name, redefined, domain, code);
    }

    /** Only thread dumps read the registry. The steps that it takes depend on identity hashes and the garbage collector. */
    private static final class WithoutRegistry extends ClassVisitor {
        WithoutRegistry(ClassVisitor next) {
            super(Opcodes.ASM9, next);
        }

        @Override
        public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
            return new MethodVisitor(api, super.visitMethod(access, name, type, signature, thrown)) {
                @Override
                public void visitMethodInsn(int opcode, String owner, String method, String args, boolean isInterface) {
                    switch (method) {
                        // Its argument stays on the stack, as its result.
                        case "registerContainer" -> {}
                        case "deregisterContainer" -> visitInsn(Opcodes.POP);
                        default -> super.visitMethodInsn(opcode, owner, method, args, isInterface);
                    }
                }
            };
        }
    }
}
