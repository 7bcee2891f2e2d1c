// mcs: -r:/usr/lib/cli/Newtonsoft.Json-5.0/Newtonsoft.Json.dll
using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Linq;
using Newtonsoft.Json;
using Newtonsoft.Json.Converters;
using Newtonsoft.Json.Linq;

public enum Status { Open, Shipped }
public abstract class Item { [JsonProperty("sku", Order = -2)] public string Code { get; set; } }
public class Book : Item { public double Weight; [DefaultValue(1)] public int Volumes = 1; }
public class Voucher : Item
{
    [JsonConstructor] public Voucher(decimal value) { Value = value; }
    public decimal Value { get; }
}

public class Order
{
    public Guid Id;
    public DateTime Placed;
    public TimeSpan? Delay;
    [JsonConverter(typeof(StringEnumConverter))] public Status Status { get; set; }
    public List<Item> Items { get; } = new List<Item>();
    public Dictionary<string, int[]> Bins;
    public byte[] Seal;
    [JsonIgnore] public string Secret = "hidden";
}

static class Program
{
    static void Main()
    {
        var order = new Order {
            Id = new Guid("0f8fad5b-d9cb-469f-a165-70867728950e"), Placed = new DateTime(2020, 2, 29, 13, 5, 0, DateTimeKind.Utc),
            Delay = TimeSpan.FromMinutes(90), Status = Status.Shipped, Seal = new byte[] { 1, 2, 3 },
            Items = { new Book { Code = "b\"1", Weight = 0.35 }, new Voucher(12.50m) { Code = "v2" } },
            Bins = new Dictionary<string, int[]> { ["north"] = new[] { 4, 5 } },
        };
        var settings = new JsonSerializerSettings {
            TypeNameHandling = TypeNameHandling.Auto, DefaultValueHandling = DefaultValueHandling.Ignore,
        };
        string text = JsonConvert.SerializeObject(order, Formatting.Indented, settings);
        Console.WriteLine(text);
        Order copy = JsonConvert.DeserializeObject<Order>(text, settings);
        Console.WriteLine(JsonConvert.SerializeObject(copy, Formatting.Indented, settings) == text);

        JObject tree = JObject.Parse(text);
        Console.WriteLine(string.Join(",", tree.SelectTokens("Items[*].sku").Select(token => (string)token)));
        Console.WriteLine(JsonConvert.DeserializeAnonymousType("{'a':1,'b':['x']}", new { a = 0L, b = new string[0] }).b[0]);
        try {
            JsonConvert.DeserializeObject<Order>("{'Status': [}");
        } catch (JsonException e) {
            Console.WriteLine(e.Message);
        }
    }
}
