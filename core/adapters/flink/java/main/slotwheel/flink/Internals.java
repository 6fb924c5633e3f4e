package slotwheel.flink;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.concurrent.Callable;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.flink.util.ExceptionUtils;

/** The few things that the adapter needs of Flink's objects, and that those do not offer. */
final class Internals {
    /** Takes the place of a call. */
    interface Interceptor {
        Object intercept(String method, Object[] arguments, Callable<Object> original)
                throws Exception;
    }

    private Internals() {}

    static <T> T get(Object owner, String name, Class<T> type) {
        try {
            return type.cast(field(owner, name).get(owner));
        } catch (ReflectiveOperationException e) {
            throw missing(owner.getClass(), name, e);
        }
    }

    /** This is safe only before the owner is seen by another thread. */
    static <T> void replace(Object owner, String name, Class<T> type, UnaryOperator<T> change) {
        try {
            field(owner, name).set(owner, change.apply(get(owner, name, type)));
        } catch (ReflectiveOperationException e) {
            throw missing(owner.getClass(), name, e);
        }
    }

    /** Calls a static method that has no overloads. */
    static <T> T call(Class<?> owner, String name, Class<T> type, Object... arguments)
            throws Exception {
        return type.cast(invoke(method(owner, name), null, arguments));
    }

    /** One that has no overloads. */
    static Method method(Class<?> owner, String name) {
        Method method = Stream.of(owner.getDeclaredMethods())
                                .filter(it -> it.getName().equals(name))
                                .findAny()
                                .orElseThrow(() -> missing(owner, name, null));
        method.setAccessible(true);
        return method;
    }

    /** Wraps an interface whose other methods are many, and differ between releases. */
    static <T> T intercept(Class<T> type, T target, Interceptor interceptor) {
        InvocationHandler handler = (proxy, method, arguments)
                -> interceptor.intercept(
                        method.getName(), arguments, () -> invoke(method, target, arguments));
        return type.cast(
                Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
    }

    static Object invoke(Method method, Object target, Object... arguments) throws Exception {
        try {
            return method.invoke(target, arguments);
        } catch (InvocationTargetException e) {
            ExceptionUtils.rethrowException(e.getCause());
            throw e;
        }
    }

    private static Field field(Object owner, String name) throws NoSuchFieldException {
        for (Class<?> type = owner.getClass(); type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (field.getName().equals(name)) {
                    field.setAccessible(true);
                    return field;
                }
            }
        }
        throw new NoSuchFieldException(name);
    }

    private static IllegalStateException missing(Class<?> owner, String name, Exception cause) {
        return new IllegalStateException(
                "slotwheel cannot reach " + owner.getSimpleName() + "." + name + " in this Flink",
                cause);
    }
}
