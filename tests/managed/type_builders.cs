// mcs: -r:System.Xml.dll -r:Microsoft.CSharp.dll
using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Xml.Serialization;

public interface IGreeter { string Greet(string name); T Twice<T>(Func<T, T> step, T value); }
public enum Colour { Red, Green }
public class Line { [XmlAttribute] public int Count; [XmlText] public string Text; }
public class Invoice { public Colour Colour; public long? Number; [XmlArrayItem("L")] public List<Line> Lines = new List<Line>(); }
public class Meter { public bool Read(out int value) { value = 8; return true; } }

static class Program
{
    const MethodAttributes Virtual = MethodAttributes.Public | MethodAttributes.Virtual | MethodAttributes.HideBySig;
    static readonly AssemblyBuilder assembly =
        AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Built, Version=1.2.0.0"), AssemblyBuilderAccess.Run);
    static readonly ModuleBuilder module = assembly.DefineDynamicModule("Built");

    static void Emit(ILGenerator il, params OpCode[] codes)
    {
        foreach (OpCode code in codes)
            il.Emit(code);
    }

    static void Proxy()
    {
        TypeBuilder type = module.DefineType("Made.Greeter", TypeAttributes.Public, null, new[] { typeof(IGreeter) });
        TypeBuilder later = type.DefineNestedType("Words", TypeAttributes.NestedPublic);
        MethodBuilder prefix = later.DefineMethod("Prefix", MethodAttributes.Public | MethodAttributes.Static, typeof(string), null);
        prefix.GetILGenerator().Emit(OpCodes.Ldstr, "hello ");
        prefix.GetILGenerator().Emit(OpCodes.Ret);
        type.SetCustomAttribute(new CustomAttributeBuilder(typeof(DefaultValueAttribute).GetConstructor(new[] { typeof(object) }), new object[] { Colour.Green }));
        type.SetCustomAttribute(new CustomAttributeBuilder(typeof(XmlRootAttribute).GetConstructor(Type.EmptyTypes), new object[0],
                                                           new[] { typeof(XmlRootAttribute).GetProperty("ElementName") }, new object[] { "root" }));

        MethodBuilder greet = type.DefineMethod("Other", Virtual, typeof(string), new[] { typeof(string) });
        greet.DefineParameter(1, ParameterAttributes.Optional, "name").SetConstant("you");
        ILGenerator il = greet.GetILGenerator();
        il.DeclareLocal(typeof(string));
        il.BeginExceptionBlock();
        il.Emit(OpCodes.Call, prefix);
        il.Emit(OpCodes.Ldarg_1);
        il.Emit(OpCodes.Callvirt, typeof(string).GetMethod("ToUpperInvariant"));
        il.Emit(OpCodes.Call, typeof(string).GetMethod("Concat", new[] { typeof(string), typeof(string) }));
        il.Emit(OpCodes.Stloc_0);
        il.BeginCatchBlock(typeof(NullReferenceException));
        il.Emit(OpCodes.Pop);
        il.EmitWriteLine("nobody");
        il.EndExceptionBlock();
        Emit(il, OpCodes.Ldloc_0, OpCodes.Ret);
        type.DefineMethodOverride(greet, typeof(IGreeter).GetMethod("Greet"));

        MethodBuilder twice = type.DefineMethod("Twice", Virtual);
        Type t = twice.DefineGenericParameters("T")[0], step = typeof(Func<,>).MakeGenericType(t, t);
        twice.SetSignature(t, null, null, new[] { step, t }, null, null);
        il = twice.GetILGenerator();
        Emit(il, OpCodes.Ldarg_1, OpCodes.Ldarg_1, OpCodes.Ldarg_2);
        il.Emit(OpCodes.Callvirt, TypeBuilder.GetMethod(step, typeof(Func<,>).GetMethod("Invoke")));
        il.Emit(OpCodes.Callvirt, TypeBuilder.GetMethod(step, typeof(Func<,>).GetMethod("Invoke")));
        il.Emit(OpCodes.Ret);

        Type made = type.CreateType(), nested = later.CreateType();
        var greeter = (IGreeter)Activator.CreateInstance(made);
        Console.WriteLine(greeter.Greet("ann") + greeter.Greet(null) + " " + greeter.Twice(n => n * 3, 2L));
        Console.WriteLine(nested.AssemblyQualifiedName + " " + (made.GetNestedType("Words") == nested) + " " + (made.Assembly == assembly) + " " + (assembly.GetType("Made.Greeter") == made));
        Console.WriteLine(made.GetCustomAttribute<DefaultValueAttribute>().Value + " " + made.GetCustomAttribute<XmlRootAttribute>().ElementName + " " +
                          made.GetMethod("Other").GetParameters()[0].DefaultValue);
    }

    static void GenericStructAndEnum()
    {
        EnumBuilder sizes = module.DefineEnum("Size", TypeAttributes.Public, typeof(short));
        sizes.DefineLiteral("Small", (short)0);
        sizes.DefineLiteral("Large", (short)-5);
        TypeBuilder cell = module.DefineType("Cell`1", TypeAttributes.Public | TypeAttributes.Sealed | TypeAttributes.SequentialLayout, typeof(ValueType));
        Type t = cell.DefineGenericParameters("T")[0];
        FieldBuilder value = cell.DefineField("value", t, FieldAttributes.Private);
        cell.DefineField("Sizes", sizes.MakeArrayType(), FieldAttributes.Public);
        ILGenerator il = cell.DefineConstructor(MethodAttributes.Public, CallingConventions.Standard, new[] { t }).GetILGenerator();
        Emit(il, OpCodes.Ldarg_0, OpCodes.Ldarg_1);
        il.Emit(OpCodes.Stfld, value);
        il.Emit(OpCodes.Ret);
        MethodBuilder getter = cell.DefineMethod("get_Value", MethodAttributes.Public | MethodAttributes.SpecialName, t, null);
        il = getter.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldfld, value);
        il.Emit(OpCodes.Ret);
        cell.DefineProperty("Value", PropertyAttributes.None, t, null).SetGetMethod(getter);

        Type size = sizes.CreateType(), closed = cell.CreateType().MakeGenericType(size);
        object instance = Activator.CreateInstance(closed, Enum.ToObject(size, -5));
        Console.WriteLine(closed + " " + closed.GetProperty("Value").GetValue(instance) + " " + closed.GetField("Sizes"));
    }

    // Both make types behind the scenes.
    static void Libraries()
    {
        var serializer = new XmlSerializer(typeof(Invoice));
        var text = new StringWriter();
        serializer.Serialize(text, new Invoice { Colour = Colour.Green, Number = 7, Lines = { new Line { Count = 2, Text = "a<b" } } });
        Console.WriteLine(text.ToString().Substring(text.ToString().IndexOf("<Colour>")));
        Console.WriteLine(((Invoice)serializer.Deserialize(new StringReader(text.ToString()))).Lines.Single().Text);

        dynamic meter = new Meter();
        meter.Read(out int reading);
        Console.WriteLine(reading);
    }

    static void Main()
    {
        Proxy();
        GenericStructAndEnum();
        Libraries();
    }
}
