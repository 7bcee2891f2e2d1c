// A small service with the usual shape: much code runs once, a little runs all the time.
//
// It loads a catalogue, takes orders, and logs one report in each of its first seconds. When its input
// ends it makes every report again, which calls code that may have been pitched in the meantime.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading;

sealed class Product
{
    public string Name, Aisle;
    public decimal Price;
}

struct Order
{
    public Product Product;
    public int Quantity;
    public DateTime Placed;

    public decimal Amount { get { return Product.Price * Quantity; } }
}

static class Shop
{
    const string Catalogue = @"
        strings/violin 420.00   strings/cello 1150.50   strings/rosin 7.25
        brass/trumpet 389.99    brass/mute 24.90        wind/flute 275.00
        wind/reed 3.10          tuning/fork 12.00       tuning/pitchpipe 9.95";

    static readonly CultureInfo Plain = CultureInfo.InvariantCulture;
    static volatile bool closing;

    static readonly Func<Order[], string>[] Reports = {
        day => "takings      " + day.Sum(order => order.Amount).ToString("N2", Plain),
        day => "best aisle   " + day.GroupBy(order => order.Product.Aisle)
                                    .OrderByDescending(aisle => aisle.Sum(order => order.Amount)).First().Key,
        day => "busiest hour " + day.ToLookup(order => order.Placed.Date.AddHours(order.Placed.Hour))
                                    .OrderBy(hour => -hour.Count()).ThenBy(hour => hour.Key)
                                    .First().Key.ToString("ddd d MMM yyyy HH:mm", Plain),
        day => "sold         " + string.Join(", ", new SortedSet<string>(day.Select(order => order.Product.Name),
                                                                         StringComparer.Ordinal)),
        day => "receipt      " + Convert.ToBase64String(Encoding.UTF8.GetBytes(
                                     day.Average(order => (double)order.Amount).ToString("F3", Plain))),
    };

    static Product[] Load()
    {
        return Regex.Matches(Catalogue, @"(?<aisle>\w+)/(?<name>\w+) (?<price>\d+\.\d\d)").Cast<Match>()
            .Select(entry => new Product {
                Aisle = entry.Groups["aisle"].Value,
                Name = entry.Groups["name"].Value,
                Price = decimal.Parse(entry.Groups["price"].Value, Plain),
            }).ToArray();
    }

    // Every day is the same, so the result does not depend on how long the shop stays open.
    static Order[] TakeOrders(Product[] products)
    {
        var day = new Order[2000];
        var opening = new DateTime(2024, 3, 1, 9, 0, 0);
        uint random = 440;
        for (int i = 0; i < day.Length; i++) {
            random = random * 1664525 + 1013904223;
            day[i] = new Order {
                Product = products[(random >> 8) % products.Length],
                Quantity = 1 + (int)(random >> 30),
                Placed = opening.AddTicks((random >> 12) % 32400 * TimeSpan.TicksPerSecond),
            };
        }
        return day;
    }

    static void Main()
    {
        new Thread(() => { Console.In.ReadToEnd(); closing = true; }).Start();
        Product[] products = Load();
        for (int tick = 0; !closing; tick++) {
            Order[] day = TakeOrders(products);
            if (tick % 100 == 99 && tick / 100 < Reports.Length)
                Console.Error.WriteLine(Reports[tick / 100](day));
            Thread.Sleep(10);
        }
        foreach (var report in Reports)
            Console.WriteLine(report(TakeOrders(Load())));
    }
}
