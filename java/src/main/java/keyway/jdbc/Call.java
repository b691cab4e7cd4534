package keyway.jdbc;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.CallableStatement;
import keyway.jdbc.bridge.Errors;

/**
 * A prepared statement as a {@link CallableStatement}. Procedures take values by position and answer with a result,
 * so all of the 120 methods that the interface adds, for OUT and named parameters, are refused alike.
 */
record Call(JdbcPreparedStatement prepared) implements InvocationHandler {
    static CallableStatement of(JdbcPreparedStatement prepared) {
        Class<?>[] interfaces = {CallableStatement.class, KeywayStatement.class};
        Object proxy = Proxy.newProxyInstance(Call.class.getClassLoader(), interfaces, new Call(prepared));
        prepared.standBehind((CallableStatement) proxy);
        return (CallableStatement) proxy;
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
        if (method.getDeclaringClass() == CallableStatement.class) {
            throw Errors.unsupported("OUT or named parameters: a procedure answers with a result");
        }
        try {
            return switch (method.getName()) {
                case "equals" -> proxy == arguments[0];
                case "unwrap" -> Unwrappable.cast(proxy, (Class<?>) arguments[0]);
                case "isWrapperFor" -> arguments[0] instanceof Class<?> type && type.isInstance(proxy);
                default -> method.invoke(prepared, arguments);
            };
        } catch (InvocationTargetException wrapped) {
            throw wrapped.getCause();
        }
    }
}
