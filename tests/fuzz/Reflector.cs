// For reflection.c. Asks all that reflection can tell without running the input's own code.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

public class ManyAttribute : Attribute
{
    public ManyAttribute(object any, int[] numbers, Type type, DayOfWeek day) { }
    public object Field;
    public string Property { get; set; }
}

public static class Reflector
{
    const BindingFlags All = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;

    static void Try(Func<object> question)
    {
        try {
            question();
        } catch (Exception) {
        }
    }

    static void Each<T>(Func<IEnumerable<T>> list, Action<T> use) => Try(() => {
        foreach (T item in list())
            Try(() => { use(item); return null; });
        return null;
    });

    static void UseAttributes(Func<IEnumerable<CustomAttributeData>> list) => Each(list, data => data.ToString());

    static void UseParameter(ParameterInfo parameter)
    {
        UseAttributes(parameter.GetCustomAttributesData);
        Try(parameter.GetRequiredCustomModifiers);
        Try(() => parameter.DefaultValue);
    }

    static void UseMember(MemberInfo member)
    {
        Try(member.ToString);
        UseAttributes(member.GetCustomAttributesData);
        if (member is FieldInfo field) {
            Try(field.GetOptionalCustomModifiers);
            Try(() => field.IsLiteral ? field.GetRawConstantValue() : null);
        }
        if (member is MethodBase method) {
            Each(method.GetParameters, UseParameter);
            Try(method.GetMethodBody);
            Try(() => (method as MethodInfo)?.GetBaseDefinition());
            Try(() => method.IsGenericMethod ? ((MethodInfo)method).MakeGenericMethod(ArgumentsFor(method.GetGenericArguments())) : null);
        }
        Try(() => (member as PropertyInfo)?.GetIndexParameters());
        Try(() => (member as EventInfo)?.GetOtherMethods(true));
    }

    static Type[] ArgumentsFor(Type[] parameters)
    {
        Each(() => parameters, parameter => {
            Try(() => parameter.DeclaringMethod);
            Try(() => parameter.Namespace);
            parameter.GetGenericParameterConstraints();
        });
        return parameters.Select(_ => typeof(int)).ToArray();
    }

    static void UseType(Type type)
    {
        UseMember(type);
        Try(() => type.Assembly.GetType(type.FullName, true, true));
        Try(() => type.StructLayoutAttribute);
        Try(() => type.IsEnum ? Enum.GetValues(type) : null);
        Try(() => type.IsGenericTypeDefinition ? type.MakeGenericType(ArgumentsFor(type.GetGenericArguments())) : null);
        Each(type.GetInterfaces, face => Try(() => type.IsInterface ? null : (object)type.GetInterfaceMap(face)));
        Each(() => type.GetMembers(All).Where(member => member.Module == type.Module), UseMember);
    }

    public static void UseAssembly(byte[] bytes) => Try(() => {
        Assembly assembly = Assembly.Load(bytes);
        Try(() => assembly.GetName().FullName);
        Try(assembly.GetReferencedAssemblies);
        Try(() => assembly.ManifestModule.ModuleVersionId);
        Each(assembly.GetManifestResourceNames, name => assembly.GetManifestResourceStream(name));
        UseAttributes(assembly.GetCustomAttributesData);
        try {
            Array.ForEach(assembly.GetTypes(), UseType);
        } catch (ReflectionTypeLoadException partial) {
            Each(() => partial.Types.Where(type => type != null), UseType);
        }
        return null;
    });

    // False if a type's own name does not lead back to it.
    public static bool UseName(string name)
    {
        Type type = null;
        Try(() => new AssemblyName(name).FullName);
        Try(() => type = Type.GetType(name, true, name.Length % 2 == 0));
        return type == null || type.ContainsGenericParameters || type.Assembly != typeof(object).Assembly ||
               Type.GetType(type.AssemblyQualifiedName, true) == type;
    }

    public static unsafe void UseAttributeBlob(byte[] blob)
    {
        fixed (byte* start = blob) {
            object[] parts = { typeof(ManyAttribute).GetConstructors()[0], typeof(Reflector).Assembly, (IntPtr)start, (uint)blob.Length };
            object data = Activator.CreateInstance(typeof(CustomAttributeData), All, null, parts, null);
            Try(data.ToString);
        }
    }
}
