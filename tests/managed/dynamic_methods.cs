using System;
using System.Linq;
using System.Linq.Expressions;
using System.Reflection.Emit;

class Account { public decimal Balance; public string Owner { get; set; } }

static class Program
{
    static DynamicMethod New(string name, Type result, params Type[] parameters) =>
        new DynamicMethod(name, result, parameters, typeof(Program), true);

    static Func<int, int> Adder(int amount)
    {
        DynamicMethod method = New("Add", typeof(int), typeof(int));
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldstr, new string('x', amount));
        il.Emit(OpCodes.Callvirt, typeof(string).GetProperty("Length").GetGetMethod());
        il.Emit(OpCodes.Add);
        il.Emit(OpCodes.Ret);
        return (Func<int, int>)method.CreateDelegate(typeof(Func<int, int>));
    }

    static void EmitParity(DynamicMethod method, DynamicMethod other, int atZero)
    {
        ILGenerator il = method.GetILGenerator();
        Label more = il.DefineLabel();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Brtrue_S, more);
        il.Emit(OpCodes.Ldc_I4, atZero);
        il.Emit(OpCodes.Ret);
        il.MarkLabel(more);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I4_1);
        il.Emit(OpCodes.Sub);
        il.Emit(OpCodes.Call, other);
        il.Emit(OpCodes.Ret);
    }

    static void Emitted()
    {
        DynamicMethod even = New("Even", typeof(bool), typeof(int)), odd = New("Odd", typeof(bool), typeof(int));
        EmitParity(even, odd, 1);
        EmitParity(odd, even, 0);
        Console.WriteLine(even.Invoke(null, new object[] { 10 }) + " " + odd.Invoke(null, new object[] { 10 }));

        DynamicMethod divide = New("Divide", typeof(int), typeof(int));
        ILGenerator il = divide.GetILGenerator();
        LocalBuilder result = il.DeclareLocal(typeof(int));
        il.BeginExceptionBlock();
        il.BeginExceptionBlock();
        il.Emit(OpCodes.Ldc_I4, 12);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Div);
        il.Emit(OpCodes.Stloc, result);
        il.BeginFinallyBlock();
        il.EmitWriteLine("inner");
        il.EndExceptionBlock();
        il.BeginCatchBlock(typeof(DivideByZeroException));
        il.Emit(OpCodes.Pop);
        il.EmitWriteLine("caught");
        il.BeginFinallyBlock();
        il.EmitWriteLine("outer");
        il.EndExceptionBlock();
        il.Emit(OpCodes.Ldloc, result);
        il.Emit(OpCodes.Ret);
        var call = (Func<int, int>)divide.CreateDelegate(typeof(Func<int, int>));
        Console.WriteLine(call(4) + " " + call(0) + " " + call.Method.Name);

        Func<int, int> survivor = Adder(5);
        int sum = 0;
        for (int index = 0; index < 200; index++) {
            sum = Adder(index)(sum);
            if (index % 50 == 0) {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
        Console.WriteLine(survivor(sum));
    }

    static void Trees()
    {
        int bonus = 3;
        Expression<Func<Account, string>> describe = a => a.Owner.ToUpperInvariant() + new[] { 1, 2 }.Sum(n => n * bonus) + (a.Balance > 1m ? "+" : "-");
        Console.WriteLine(describe.Compile()(new Account { Owner = "ann", Balance = 2 }));

        ParameterExpression left = Expression.Parameter(typeof(long?)), product = Expression.Variable(typeof(long?));
        LabelTarget end = Expression.Label(typeof(long?));
        Expression loop = Expression.Block(new[] { product }, Expression.Assign(product, Expression.Constant(1L, typeof(long?))),
            Expression.Loop(Expression.IfThenElse(Expression.GreaterThan(left, Expression.Constant(1L, typeof(long?))),
                Expression.MultiplyAssignChecked(product, Expression.PostDecrementAssign(left)), Expression.Break(end, product)), end));
        Expression guarded = Expression.TryCatch(loop, Expression.Catch(typeof(OverflowException), Expression.Constant(null, typeof(long?))));
        Func<long?, long?> factorial = Expression.Lambda<Func<long?, long?>>(guarded, left).Compile();
        Console.WriteLine(factorial(10) + " " + factorial(30).HasValue);
        Console.WriteLine(string.Join(",", Enumerable.Range(1, 9).AsQueryable().Where(n => n % 3 == 0).Select(n => new { n, Square = n * n })));
    }

    static void Main()
    {
        Emitted();
        Trees();
    }
}
