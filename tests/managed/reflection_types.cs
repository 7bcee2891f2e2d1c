using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Runtime.InteropServices;

namespace Shapes
{
    public interface IArea { double Area(); }
    public interface INamed<out T> { T Name { get; } }
    public class Shape : IArea { public virtual double Area() => 0; public class Corner { internal class Point { } } }
    public class Box<T> : Shape, INamed<T> where T : class, IComparable, new()
    {
        T INamed<T>.Name => null;
        public override double Area() => 1;
        public U Convert<U>(T value) where U : struct => default(U);
        public struct Lid { }
    }
    public class Label : IComparable { public int CompareTo(object other) => 0; }
    [StructLayout(LayoutKind.Explicit, Pack = 2, Size = 24)]
    public struct Union { [FieldOffset(0)] public int Whole; [FieldOffset(2)] public short High; }
    [Flags] public enum Sides : sbyte { None, Left = 1, Right = 2, Odd = -128 }
    public enum Big : ulong { Top = ulong.MaxValue, One = 1 }
}

static class Program
{
    static void Show(string label, Func<object> value)
    {
        try { Console.WriteLine(label + ": " + (value() ?? "null")); }
        catch (Exception e) { Console.WriteLine(label + ": " + e.GetType().Name); }
    }

    static string Join(IEnumerable items) => string.Join(" ", items.Cast<object>());

    static void Describe(Type type)
    {
        Console.WriteLine($"{type} | {type.Name} | {type.Namespace} | {type.FullName} | {type.BaseType} | {type.DeclaringType}");
        Console.WriteLine($"  {type.Attributes} {Type.GetTypeCode(type)} value={type.IsValueType} primitive={type.IsPrimitive} " +
                          $"generic={type.IsGenericType}/{type.IsGenericTypeDefinition}/{type.ContainsGenericParameters} " +
                          $"element={type.GetElementType()} defined={type.MetadataToken >> 24 == 2}");
        Console.WriteLine("  " + Join(type.GetInterfaces().Select(i => i.Name).OrderBy(n => n, StringComparer.Ordinal)));
    }

    static void Main()
    {
        Type open = typeof(Shapes.Box<>), closed = typeof(Shapes.Box<Shapes.Label>), t = open.GetGenericArguments()[0];
        Type u = open.GetMethod("Convert").GetGenericArguments()[0];
        foreach (Type type in new[] {
                     typeof(int), typeof(void), typeof(decimal), typeof(Shapes.Sides), typeof(Shapes.Shape.Corner), open, closed, t, u,
                     typeof(Shapes.Box<>.Lid), typeof(Shapes.Box<Shapes.Label>.Lid), typeof(int[]), typeof(string[,][]), typeof(int*),
                     typeof(int).MakeArrayType(1), typeof(int?), typeof(Shapes.INamed<string>),
                     open.GetInterfaces().Single(i => i.IsGenericType) })
            Describe(type);
        Show("constraints", () => t.GenericParameterAttributes + " " + Join(t.GetGenericParameterConstraints()));
        Show("declaring method", () => u.DeclaringMethod + " " + u.GenericParameterPosition + " " + t.DeclaringMethod);
        Show("own parameters", () => open.MakeGenericType(t) == open);
        Show("make", () => open.MakeGenericType(typeof(Shapes.Label)) == closed);
        Show("unmet constraint", () => open.MakeGenericType(typeof(string)));
        Show("nullable of class", () => typeof(Nullable<>).MakeGenericType(typeof(string)));
        Show("byref of byref", () => typeof(int).MakeByRefType().MakeByRefType());
        Show("nested", () => Join(typeof(Shapes.Shape.Corner).GetNestedTypes(BindingFlags.NonPublic)));
        Show("layout", () => typeof(Shapes.Union).StructLayoutAttribute.Pack + " " + typeof(Shapes.Union).StructLayoutAttribute.Size);
        foreach (Type contract in closed.GetInterfaces().OrderBy(i => i.Name, StringComparer.Ordinal))
            Show("map", () => Join(closed.GetInterfaceMap(contract).TargetMethods));

        Type[] kinds = { typeof(object), typeof(ValueType), typeof(int), typeof(int?), typeof(uint[]), typeof(int[]), typeof(object[]),
                         typeof(string[]), typeof(IList<object>), typeof(IComparable), typeof(Shapes.INamed<object>), closed,
                         typeof(Shapes.Shape), t, typeof(Func<object>), typeof(Func<string>), typeof(Shapes.Sides), typeof(Enum) };
        foreach (Type to in kinds)
            Console.WriteLine(string.Concat(kinds.Select(from => from.IsSubclassOf(to) ? "s" : to.IsAssignableFrom(from) ? "a" : ".")) + " " + to);

        foreach (string name in new[] {
                     "System.Int32", "Shapes.Shape+Corner+Point", "System.Int32[,][]", "System.Int32*&", "System.Int32[*]",
                     "System.Collections.Generic.Dictionary`2[System.String,[Shapes.Label, reflection_types]][]",
                     "System.Uri, System, Version=4.0.0.0, Culture=neutral, PublicKeyToken=b77a5c561934e089",
                     closed.AssemblyQualifiedName, "System.Uri", "shapes.label", "A, Missing", "System.Int32[", "" })
            Show(name, () => Type.GetType(name, true));
        Show("any case", () => Type.GetType("shapes.shape+CORNER", false, true));
        Show("quietly", () => Type.GetType("A, Missing"));
        Show("confined", () => open.Assembly.GetType("System.Int32"));

        Show("enum", () => Join(Enum.GetNames(typeof(Shapes.Sides))) + " " + Join(Enum.GetValues(typeof(Shapes.Big))));
        Show("flags", () => (Shapes.Sides.Left | Shapes.Sides.Odd) + " " + Shapes.Sides.Odd.HasFlag(Shapes.Sides.Left));
        Show("order", () => Shapes.Sides.Odd.CompareTo(Shapes.Sides.Left) + " " + Shapes.Big.Top.CompareTo(Shapes.Big.One));
        Show("other enum", () => Shapes.Sides.Odd.CompareTo(Shapes.Big.One));
        Show("parse", () => Enum.Parse(typeof(Shapes.Sides), "Left, Right") + " " + Enum.ToObject(typeof(Shapes.Big), -1));
        Show("hash", () => ((object)Shapes.Sides.Odd).GetHashCode() + " " + ((object)Shapes.Big.One).GetHashCode());
        Show("create", () => Activator.CreateInstance(typeof(Shapes.Union)) + " " + Activator.CreateInstance(typeof(int?)) + Activator.CreateInstance(closed));
        Show("create open", () => Activator.CreateInstance(open));
    }
}
